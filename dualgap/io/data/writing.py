from dualgap.core.files import check_writable, write_atomically  # noqa: F401  # SHIM
