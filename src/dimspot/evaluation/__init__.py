"""Running a detector over a labelled split, and scoring other tools' files."""
