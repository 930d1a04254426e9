"""A diagnosis in words and small tables, which the terminal and the page share."""
