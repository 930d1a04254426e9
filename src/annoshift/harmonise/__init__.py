"""Corrections of the inputs, and the check that one is valid."""
