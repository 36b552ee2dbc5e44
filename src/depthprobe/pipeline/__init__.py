"""What DVC runs, and the few commands that call it. DVC alone decides what runs, and writes locks.

- `stages` and `analysis` have a class for each kind of stage: its parameters, and a thin shell.
- `jobs` makes a profile's stages from params.yaml.
- `plan` adds each one's code `identity` and the `fingerprints` of its weights and data, and writes
  them to the file from which DVC takes its `params:`.
- `__main__` is every stage's command. It is given its entry of the plan, and nothing else.
"""
