"""Private. Results as text, LaTeX, plots and a page."""
