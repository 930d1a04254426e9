"""The benchmark of --by, --findings, --text and --weights."""
