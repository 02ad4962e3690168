"""Tuners, and the shortcuts that make them fast."""
