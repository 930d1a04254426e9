"""`align`: a copy of B with labels on A's scale, and weights for A's case mix."""
