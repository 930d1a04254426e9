"""A folder for each question that users can ask, with its `command`, its `run` and its `report`."""
