"""Outlines of different images, where a model has to allow for the cases and the scanner."""
