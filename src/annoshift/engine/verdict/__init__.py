"""Evidence to a verdict, and to the result that holds it."""
