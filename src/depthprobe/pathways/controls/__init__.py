"""The evidence beyond the layer charts, in three stages.

`challenges` runs the model again on edited questions. `scores` reads those and the activations, and
keeps a record for each sample in git. `comparisons` turns the records into the tables.
"""
