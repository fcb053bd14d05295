"""`mover`: it takes away the scene, and adds up what moves along every path."""
