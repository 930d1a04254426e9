"""Successive periods: how far each one's labels lie from what its inputs predict, and when that changes."""
