"""Summaries against rows: the bounds on real sites, re-reads, and the files' size and speed."""
