"""The three papers' experiments: rivals on shared data, and a verdict on each claim."""
