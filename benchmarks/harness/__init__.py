"""What a case is, the peers, and how they are timed."""
