"""Inputs that are the columns of a table."""
