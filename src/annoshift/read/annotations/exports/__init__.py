"""The files that annotation tools export, each as a table with a row for each reading."""
