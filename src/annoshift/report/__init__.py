"""A diagnosis to terminal text, JSON, HTML and figures."""
