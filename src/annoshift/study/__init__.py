"""The thesis's experiments, one module per DVC stage."""
