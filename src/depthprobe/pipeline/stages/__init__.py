"""Each stage is declared once, as a class. The dvc.yaml files are generated from these classes.

A stage's `run` reads files, calls functions from values to values, and writes files. It imports
those functions only then, since each stage is a process of its own, and most need no torch.
"""
