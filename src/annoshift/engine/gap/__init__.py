"""The labelling gap: its two ends, and the bounds around them."""
