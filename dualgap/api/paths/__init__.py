"""The optimum for every C in a range. `tracing` joins the follower to the verifier, and `result` keeps it."""
