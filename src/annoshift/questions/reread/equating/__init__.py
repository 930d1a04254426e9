"""What re-reads measure: the totals of each site, and the gap that follows from them."""
