"""A diagnosis's figures, drawn with Matplotlib."""
