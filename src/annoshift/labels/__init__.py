"""Labels that aren't one value, as named numbers for each case and as agreement between two readers."""
