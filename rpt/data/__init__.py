"""Labelled pictures: reading them, and cutting them into training batches."""
