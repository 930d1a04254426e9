"""A result's figures, drawn with Matplotlib."""
