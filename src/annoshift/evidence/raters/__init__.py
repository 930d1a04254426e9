"""Many raters, compared on the cases that they share."""
