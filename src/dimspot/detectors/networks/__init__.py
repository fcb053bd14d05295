"""What all mask and box networks share, be they the papers' or a user's own."""
