"""The study's one collection of graded images, with the OAI's label files."""
