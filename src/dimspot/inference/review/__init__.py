"""Judging the events of a `detect` folder, in a browser or from Python."""
