"""Private. Saved models."""
