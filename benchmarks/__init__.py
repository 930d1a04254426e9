"""Measurements too long for the test suite. docs/benchmarks.md has their results."""
