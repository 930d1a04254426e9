"""Estimate how two scanners differ, and correct their images."""
