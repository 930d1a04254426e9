"""`--masks` and `--boxes`: who outlines more cases, more lesions or larger ones."""
