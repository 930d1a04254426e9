"""Cells to their meaning: each column's role, the label's scale, and the inputs."""
