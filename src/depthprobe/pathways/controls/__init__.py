"""The evidence beyond the layer charts.

`challenges` runs the model again on edited questions. `scores` reads those and the activations, and
gives a record for each sample. `comparisons` turns the records into the tables.

Every control is computed for the probe and for its `replicates`: placebos, which show what a probe
that knows nothing of truthfulness would find, and refits, which show how much depends on the fit.
"""
