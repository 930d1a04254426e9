"""Sites that can't share their rows: each writes a summary at home, and `combine` compares those."""
