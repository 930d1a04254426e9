"""How often is the verdict wrong? Run with `python -m benchmarks.verdicts`."""
