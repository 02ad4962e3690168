"""What can be said about a table before any model is fitted."""
