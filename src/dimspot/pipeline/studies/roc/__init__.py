"""The thesis's experiments: ROC by theory and by simulation."""
