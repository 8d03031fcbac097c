"""Private. The functions that the top-level package exports."""
