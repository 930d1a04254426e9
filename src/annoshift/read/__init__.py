"""Files to checked data."""
