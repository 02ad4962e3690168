"""Estimators, and the plain formulas that are kept of them once they are fitted."""
