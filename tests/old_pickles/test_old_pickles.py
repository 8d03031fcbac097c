"""What a release pickled still opens, and does all that it did then. record.py made the archives."""

import json
import pickle
import tarfile
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from tests.old_pickles.uses import uses


def stored_objects():
    for path in sorted(Path(__file__).parent.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            files = {member.name: archive.extractfile(member).read() for member in archive}
        for name in (name.removesuffix(".pickle") for name in files if name.endswith(".pickle")):
            recorded = json.loads(files[f"{name}.json"])
            yield pytest.param(
                files[f"{name}.pickle"], recorded, id=f"{path.name.removesuffix('.tar.xz')}-{name}"
            )


def differences(found, recorded, place):
    """Where `found` departs from the record. It may have gained keys and attributes."""
    if sparse.issparse(found):
        found = found.toarray()
    if isinstance(found, np.ndarray | np.generic):
        found = found.tolist()
    if isinstance(recorded, dict) and "." in recorded:
        recorded = recorded["."]
        found = {name: getattr(found, name) for name in recorded if hasattr(found, name)}
    if isinstance(recorded, dict) and isinstance(found, Mapping):
        for key, item in recorded.items():
            if key in found:
                yield from differences(found[key], item, f"{place}.{key}")
            else:
                yield f"{place}.{key} is gone"
    elif isinstance(recorded, list) and isinstance(found, list | tuple) and len(found) == len(recorded):
        for n, item in enumerate(recorded):
            yield from differences(found[n], item, f"{place}[{n}]")
    elif not is_same(found, recorded):
        yield f"{place} is {found!r}, and was {recorded!r}"


def is_same(found, recorded):
    if isinstance(recorded, float):
        return found == pytest.approx(recorded, rel=1e-6, abs=1e-7, nan_ok=True)
    return (str(found) if isinstance(found, Fraction) else found) == recorded


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("old", "recorded"), list(stored_objects()))
def test_it_does_what_it_did_and_pickles_again(old, recorded):
    for stored in (old, pickle.dumps(pickle.loads(old))):
        found = {name: uses(*pickle.loads(stored))[name]() for name in recorded}
        assert list(differences(found, recorded, "use")) == []


@pytest.mark.parametrize(
    ("found", "recorded"),
    [
        (1.00001, 1.0),
        (None, 0.0),
        (Fraction(1, 3), "1/4"),
        ([1], [1, 2]),
        ({"a": 1}, {"b": 1}),
        (1j, {".": {"imag": 2.0}}),
        (1j, {".": {"gone": None}}),
    ],
)
def test_a_difference_is_seen(found, recorded):
    assert len(list(differences(found, recorded, "it"))) == 1
