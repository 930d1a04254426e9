"""Checked data to numbers."""
