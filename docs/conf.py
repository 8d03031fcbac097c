"""Builds the manual. Mathematics becomes MathML here, so that the site needs no script and no network."""

from typing import Any

from docutils import nodes
from latex2mathml.converter import convert

project = "dualgap"
copyright = "2026, the dualgap developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
exclude_patterns = ["_build"]
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "code"
html_theme = "furo"
html_title = "dualgap"
html_math_renderer = "mathml"


def _visit_math(writer: Any, node: nodes.Element) -> None:
    if isinstance(node, nodes.math_block):
        writer.body.append(f'<div style="overflow-x:auto">{convert(node.astext(), display="block")}</div>')
    else:
        writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (_visit_math, None), (_visit_math, None))
