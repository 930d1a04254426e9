"""Each kind of input: how it becomes numbers, and how a difference in it is corrected."""
