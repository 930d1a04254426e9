"""Grading over time: false and found changes, beside a test of label shares and NannyML."""
