"""Private. Saved models: made from reports (record), kept in a file (file, schema, values), applied (model)
and set against their data again (recheck). It imports io.data, fitted and what lies below that.
"""
