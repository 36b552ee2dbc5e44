"""How much of the pathway charts follows from a single mechanism?

`model` predicts the knockout's effect from the clean logit alone. `tables` sets its predictions
beside what was observed. `planted` checks that the comparison can fail, on worlds whose number of
pathways is known. All of it is computed from the records, with no activations.
"""
