"""Held-out predictions to evidence: arrays in, frozen dataclasses out, no I/O."""
