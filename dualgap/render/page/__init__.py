"""Private. A result as one HTML page that needs no network.

page.py puts it together from mathematics.py, figures.py and samples.py, and for a path slider.py. This
package may import the rest of render, api and below, so it knows the results of higher layers only by their
attributes.
"""

from dualgap.render.page.page import write_page

__all__ = ["write_page"]
