"""The steps of `raters`: find the teams, compare within them, and link them by their inputs."""
