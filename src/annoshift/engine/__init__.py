"""From two domains' numbers to a verdict: cross-fit, gather the evidence, bound the gap, decide."""
