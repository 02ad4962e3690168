"""Drafting a recipe from a table."""
