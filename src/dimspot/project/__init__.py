"""Making a new project."""
