"""What any question's report is made of, and how it becomes text, JSON and a page."""
