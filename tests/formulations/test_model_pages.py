"""The manual's tables are kept in step with the list of models and the catalogue of claims."""

from pathlib import Path

import pytest

from dualgap.claims import CLAIMS
from dualgap.core.models import MODELS
from dualgap.formulations.lookup import form_names

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_table_lists_the_models():
    rows = [
        f"| [`{name}`]({name}.md) | {model.summary} | "
        + (", ".join(f"`{form}`" for form in form_names(model)) if model.has_objective else "none")
        + f" | {'yes' if model.has_dual else 'no'} |"
        for name, model in MODELS.items()
    ]
    lines = (DOCS / "models" / "index.md").read_text("utf-8").splitlines()
    assert [line for line in lines if line.startswith("| [`")] == rows
    assert [line for line in lines if line in MODELS] == list(MODELS)


@pytest.mark.parametrize("name", MODELS)
def test_each_model_has_its_page(name):
    page = (DOCS / "models" / f"{name}.md").read_text("utf-8")
    for part in ("## Primal", "## Dual", "## KKT conditions", "## Derivation", f"dg.{MODELS[name].module}"):
        assert part in page


def test_the_page_lists_the_claims():
    page = (DOCS / "claims.md").read_text("utf-8").replace("\\*", "*")
    for claim in CLAIMS:
        cells = [str(claim.number), f"`{claim.name}`", claim.statement, "; ".join(claim.hypotheses)]
        assert " | ".join([*cells, claim.near_miss]) in page
