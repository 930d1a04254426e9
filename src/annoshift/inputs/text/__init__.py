"""Inputs that are free text."""
