"""The public functions and results. Arguments are checked here, once."""
