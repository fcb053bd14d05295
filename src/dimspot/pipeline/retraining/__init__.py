"""Retraining on a machine that remembers nothing. See docs/retraining.md."""
