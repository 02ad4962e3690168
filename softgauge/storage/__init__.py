"""A model as a file of data."""
