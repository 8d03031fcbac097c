"""Private. Choosing C and the kernel by certified cross-validation. Start at `search.select`."""
