"""The steps of a comparison: fit the models, gather the evidence, correct the inputs, decide."""
