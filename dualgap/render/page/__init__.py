"""Private. A result as one HTML page that needs no network."""

from dualgap.render.page.page import write_page

__all__ = ["write_page"]
