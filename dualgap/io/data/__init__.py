"""Private. Users' tables and LIBSVM text, read into numbers with a record of what was read.

`reader` is the way in. Bytes (source) become records (records, workbook), a grid (header, grid) and a
data set (roles, numeric, table; libsvm), which `training` turns into problems. It imports core and fitted.
"""
