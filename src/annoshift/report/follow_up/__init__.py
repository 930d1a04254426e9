"""The results of `raters` and `drift` as text, JSON, a page and metrics."""
