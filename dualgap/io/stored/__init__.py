"""Private. Saved models: made from reports and kept in a file (file, schema, estimator), applied (model) and
set against their data again (recheck). It imports io.data, fitted and what lies below that.
"""
