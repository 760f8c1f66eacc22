"""Synthetic training pictures with an exact label for every word."""
