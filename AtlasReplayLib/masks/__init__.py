"""Segmentations: what they hold, what their segments mean, and reading them from files."""
