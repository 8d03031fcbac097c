"""Private. The values that every layer shares: kernels, losses, problems, candidates, reports."""
