"""How often the gap's bounds are right between real sites."""
