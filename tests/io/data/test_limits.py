"""Past a limit, the refusal comes before the memory is taken."""

import bz2
import gzip
import io
import subprocess
import sys
import tracemalloc
import zipfile

import openpyxl
import pytest

from dualgap.core.errors import LimitError
from dualgap.io.data import records, source
from dualgap.io.data.dataset import ReadOptions
from dualgap.io.data.reader import read


def refusal(path, message, **options):
    """The peak of memory on the way to the refusal."""
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match=message):
            read(path, ReadOptions(**options))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("index", [50_000_001, 2_000_000_000, 2**31, 10**30])
def test_a_huge_feature_index(tmp_path, index):
    (tmp_path / "wide").write_text(f"1 1:1\n-1 {index}:1\n")
    assert refusal(tmp_path / "wide", f"row 2: the feature index {index} .* 50,000,000") < 2**23


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_a_huge_feature_index_under_a_cap_on_memory(tmp_path):
    (tmp_path / "wide").write_text("1 1:1\n-1 2000000000:1\n")
    command = [
        "sh",
        "-c",
        'ulimit -v 1000000; exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "dualgap",
        "fit",
        "wide",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "limit of 50,000,000" in done.stderr


@pytest.mark.parametrize("module", [gzip, bz2])
def test_a_packed_bomb(tmp_path, module):
    (tmp_path / "bomb").write_bytes(module.compress(b"0" * 2**22) * 1000)  # 4 GB
    (tmp_path / "fair").write_bytes(module.compress(b"1,0\n2,1\n" * 500) * 2)
    if module is gzip:  # it packs less tightly, and so is allowed more before the refusal
        (tmp_path / "bomb").write_bytes(module.compress(b"0" * 2**22) * 100)
    assert refusal(tmp_path / "bomb", "unpacked size is past the limit") < 2**24
    assert len(read(tmp_path / "fair").rows) == 2000


def test_a_large_file_is_not_read(tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(source.MAX_BYTES + 1)
    assert refusal(tmp_path / "large", "2 GiB") < 2**20


def sheet_with(path, rows):
    """A workbook whose sheet has this XML for its rows."""
    openpyxl.Workbook().save(stream := io.BytesIO())
    with zipfile.ZipFile(stream) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith("sheet1.xml"):
                space = b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
                content = b'<worksheet xmlns="%s"><sheetData>%s</sheetData></worksheet>' % (space, rows)
            new.writestr(name, content)
    return path


def test_workbook_bombs(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "FREE_BYTES", 2**20)
    monkeypatch.setattr(records, "MAX_SHEET_ROWS", 5000)
    assert refusal(sheet_with(tmp_path / "a", b" " * 2**24), "unpacked size") < 2**22
    far_down = b'<row r="2000000000"><c r="A2000000000"><v>1</v></c></row>'
    assert refusal(sheet_with(tmp_path / "b", far_down), "5,000 rows") < 2**23
    far_right = b"".join(b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (n, n) for n in range(1, 5000))
    assert refusal(sheet_with(tmp_path / "c", far_right), "empty cells") < 2**25


def test_a_sheet_is_counted_before_its_cells_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_SHEET_CELLS", 99_999)
    row = b"<row>%s</row>" % (b"<c><v>0.125</v></c>" * 100)
    assert refusal(sheet_with(tmp_path / "full", row * 1000), "99,999 cells") < 2**22
    monkeypatch.setattr(records, "MAX_CELLS", 999_999)
    short_rows = b"<row><c><v>1</v></c></row>" * 1000
    wide_header = b"<row>%s</row>" % (b'<c t="str"><v>name</v></c>' * 1000)
    assert refusal(sheet_with(tmp_path / "wide", wide_header + short_rows), "999,999 cells") < 2**22


@pytest.mark.parametrize("separator", ", ")
def test_text_is_counted_before_its_cells_are_held(tmp_path, monkeypatch, separator):
    (tmp_path / "table").write_text((separator.join("0123456789") + "\n") * 200_000)
    monkeypatch.setattr(records, "MAX_CELLS", 1_900_000)
    assert refusal(tmp_path / "table", "1,900,000 cells") < 2**24  # they would take 32 MB


def test_rows_and_cells(tmp_path, monkeypatch):
    (tmp_path / "table").write_text("1,2,0\n3,4,1\n" * 50)
    monkeypatch.setattr(records, "MAX_CELLS", 150)
    refusal(tmp_path / "table", "150 cells")
    monkeypatch.setattr(source, "MAX_ROWS", 50)
    refusal(tmp_path / "table", "50 rows")


@pytest.mark.parametrize("rows", [500, 10_002])
def test_one_hot_of_an_identifier(tmp_path, rows):
    (tmp_path / "table").write_text("id,y\n" + "".join(f"p{n},{n % 2}\n" for n in range(rows)))
    assert refusal(tmp_path / "table", "'id' has .* different values.*--ignore", one_hot=("id",)) < 2**24
