"""Training under Lightning, and export."""
