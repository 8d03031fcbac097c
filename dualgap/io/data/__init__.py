"""Private. Users' tables and LIBSVM text, read into numbers with a record of what was read.

`reader` is the way in. Bytes (source) become records (records), a rectangle of text (grid) and a data set
(roles, cells, table), or LIBSVM text becomes one at once (libsvm). It imports core and fitted.
"""
