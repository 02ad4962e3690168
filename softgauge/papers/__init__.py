"""The papers' own protocols, and the further comparisons that they report."""
