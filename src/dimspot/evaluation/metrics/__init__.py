"""How well predictions agree with labels. docs/metrics.md defines each figure."""
