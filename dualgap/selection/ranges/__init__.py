"""Validation at every C of a range. `following` reduces one fold's paths as they stream, by a scorer's
`criteria`; `joining` adds the folds up to a `curve`, which says where it is best."""
