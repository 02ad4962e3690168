"""Splitting, tuning, choosing and scoring, without letting held-out rows steer anything."""
