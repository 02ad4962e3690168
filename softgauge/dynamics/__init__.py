"""Estimating between laboratory results, from the tags' recent past and the results that are back."""
