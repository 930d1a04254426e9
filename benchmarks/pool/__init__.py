"""Whether `annoshift pool` picks a good recipe, and whether its intervals hold."""
