"""Many raters: error rates beside raw rates and Dawid–Skene, real raters, and speed."""
