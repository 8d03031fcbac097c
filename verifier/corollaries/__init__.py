"""What follows from a gap."""
