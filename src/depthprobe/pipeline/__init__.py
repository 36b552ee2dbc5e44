"""Decides what must run, and runs it.

`stages` is the one table of stages. A `Job` is a stage for one profile, model and data set. It is
stale when something that dvc.lock recorded for it has changed: an input, an output, the value of a
parameter that it reads, or its code `identity`.

`update` runs the stale jobs in this process. `dvc repro` runs the same jobs through `__main__`,
from a dvc.yaml that `dvc_files` writes from the table. Both keep DVC's lock and cache, which only
`store` touches.
"""
