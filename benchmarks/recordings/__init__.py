"""What a broad set of commands print and write, to hold a reshaping of the code to its results."""
