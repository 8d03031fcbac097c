"""Private. Deriving a dual mechanically, and testing one that was derived by hand."""
