"""The evidence beyond the layer charts.

`challenges` runs the model again on edited samples. `scores` and `retrained` read the activations,
and give a record for each sample. `catalogue` lists what is measured on the records, and
`comparisons` makes the tables.

A control is also computed for the probe's `replicates`: placebos, which show what a probe that
knows nothing of truthfulness would find, and refits, which show how much depends on the fit.
"""
