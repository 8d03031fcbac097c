"""Private. Users' files: tables and LIBSVM text, read into numbers with a record of what was read."""
