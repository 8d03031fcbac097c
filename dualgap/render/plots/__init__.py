"""Private. The pictures that dualgap.plots offers."""
