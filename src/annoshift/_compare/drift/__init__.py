"""The steps of `drift`: read the dated cases, propose dates, and diagnose the two sides of each."""
