"""The experiments that the pipelines under pipelines/ run."""
