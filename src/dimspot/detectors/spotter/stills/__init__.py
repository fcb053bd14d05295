"""The one-stage spotter, which outlines the targets of single frames."""
