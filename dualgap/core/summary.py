from dualgap.render.reports import report_sections  # noqa: F401  # SHIM
from dualgap.render.text import Section, as_html, as_text, listing, number  # noqa: F401  # SHIM
