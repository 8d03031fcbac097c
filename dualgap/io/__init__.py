"""Private. Data files, our stored files, and the peers' model files."""
