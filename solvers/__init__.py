"""Private. Ways to get a candidate. Nothing here is trusted: the verifier judges every answer."""
