"""The benchmark of second opinions and aligned labels."""
