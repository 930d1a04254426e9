"""Numbers and labels to held-out predictions."""
