"""The page as a file: what it holds for each kind of result."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from itertools import chain
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.svm import SVC, LinearSVC

import dualgap as dg
from dualgap.cli import main
from dualgap.core.kernels import KERNELS
from dualgap.core.models import MODELS
from dualgap.core.problem import make_problem

SIX, LABELS = np.array([[0.0], [3], [4], [6], [7], [10]]), np.array([-1, -1, 1, -1, 1, 1])


def words(markup):
    return unescape(re.sub(r"<[^>]*>", "", markup))


def heading(page):
    return words(re.search(r"<h1>.*</h1>", page)[0])


def captions(page):
    return [unescape(title) for title in re.findall(r"<figcaption><b>(.*?)\.</b>", page)]


def page_of(result, folder, name="page.html", **names):
    dg.write_page(result, folder / name, **names)
    return (folder / name).read_text(encoding="utf-8")


def sides(page):
    """The text of each formula of the primal, and of the dual if there is one."""
    blocks = re.findall(r'<div class="formulas">(.*?)\n</div></div>', page, re.DOTALL)
    return [[words(formula) for formula in re.findall("<math.*?</math>", block)] for block in blocks]


@pytest.fixture
def no_pictures(monkeypatch):
    """They are most of a page's time."""
    monkeypatch.setattr(Figure, "savefig", lambda *arguments, **options: None)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_is_typeset(model, tmp_path, no_pictures):
    primal, *dual = sides(page_of(dg.solve(make_problem(model, SIX, LABELS)), tmp_path))
    assert primal and bool(dual) == MODELS[model].has_dual
    assert not re.search(r"[\\$_^]", "".join(chain(primal, *dual)))
    if dual:
        has_balance = any(re.fullmatch("∑n.*=0", formula) for formula in dual[0])
        assert has_balance == (MODELS[model].intercept is None and model != "nu-one-class")


@pytest.mark.parametrize("kind", KERNELS.values())
def test_every_kernel_is_typeset(kind, tmp_path, no_pictures):
    page = page_of(dg.solve(dg.soft_svm(SIX, LABELS, kernel=kind())), tmp_path)
    text = words(re.search('<div class="settings">.*', page)[0])
    assert re.match(r"Knm=zn⊤zm=[^\\$_^]*xn[^\\$_^]*xm[^\\$_^]*C = 1", text)
    assert text.count(" = ") == 3 + len(kind.parameters)  # C, λ = 1/(2C) = …, and the kernel's


def test_the_soft_svm_reads_as_on_its_slide(tmp_path, no_pictures):
    report = dg.solve(dg.soft_svm(SIX, LABELS, sample_weight=[1, 2, 1, 1, 1, 1]))
    primal, dual = sides(page_of(report, tmp_path))
    assert primal == ["minw,b,ξ12w⊤w+∑nCnξn", "yn(w⊤zn+b)≥1−ξn", "ξn≥0"]
    assert dual[:3] == ["maxα∑nαn−12α⊤Qα", "∑nynαn=0", "0≤αn≤Cn"]


@pytest.mark.parametrize(
    ("result", "verdict", "pictures", "phrase"),
    [
        (lambda: dg.solve(dg.hard_svm(SIX, LABELS)), "infeasible", ["The conflict"], "ray α"),
        (lambda: dg.solve(dg.pocket(SIX, LABELS)), "no verdict", ["The boundary"], "It has no dual"),
        (lambda: dg.solve(dg.mistake_count(SIX, LABELS)), "no verdict", ["The boundary"], "given up"),
        (lambda: dg.solve(dg.platt(SIX, LABELS)), "no verdict", ["Platt's sigmoid"], "probability of +1"),
        (lambda: dg.solve(dg.ridge(SIX, LABELS)), "optimal", ["The fit"], "The coefficients"),
        (lambda: dg.check(dg.hard_svm([[0], [1]], [0, 1]), w=[1], b=0), "not-optimal", [], "no upper bound"),
        (lambda: dg.check(dg.soft_svm(SIX, LABELS), w=[1e300], b=0), "undecided", [], "no lower bound"),
    ],
)
def test_each_kind_of_report_has_a_page(result, verdict, pictures, phrase, tmp_path):
    page = page_of(result(), tmp_path)
    assert heading(page).startswith(f"{verdict}: ")
    assert captions(page)[: len(pictures)] == pictures
    assert phrase in words(page)


def test_the_samples_in_conflict_head_the_table(tmp_path):
    report = dg.solve(dg.hard_svm(SIX, LABELS))
    rows = re.findall(r'<tr( class="flagged")?><td>(\d)</td>', page_of(report, tmp_path))
    assert [(bool(flag), int(n)) for flag, n in rows[:3]] == [(True, n) for n in report.conflict]
    assert len(rows) == 6 and not any(flag for flag, _ in rows[3:])


@pytest.mark.slow
def test_a_large_table_keeps_the_telling_rows(tmp_path):
    random = np.random.default_rng(0)
    y = random.choice([-1, 1], 20_000)
    X = random.normal(size=(20_000, 3)) + y[:, None]
    report = dg.solve(dg.soft_svm(X, y))
    page = page_of(report, tmp_path)
    shown = {int(row) for row in re.findall(r"<tr><td>(\d+)</td>", page)}
    assert len(shown) == 2_000 and "2,000 of the 20,000 samples" in page and len(page) < 2_000_000
    assert shown >= {*np.flatnonzero(report.roles == "free"), *np.argsort(report.slack)[-100:]}
    assert "closing in is not drawn" not in page

    quiet = int(np.argmax(y * report.scores))
    alpha = report.alpha + (np.arange(20_000) == quiet)
    assert quiet not in shown
    spoiled = dg.check(report.problem, alpha=alpha, w=report.w, b=report.b)
    assert f'<tr class="flagged"><td>{quiet}</td>' in page_of(spoiled, tmp_path)


def test_threads_and_a_users_settings_change_nothing(tmp_path):
    report = dg.solve(dg.pocket(SIX, LABELS))
    alone = page_of(report, tmp_path)
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}), ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda name: page_of(report, tmp_path, name), "abc")) == {alone}
        assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_names_are_text_in_the_pictures(tmp_path):
    names = ["$x_1$ </text><script>", "身長\x1b"]
    report = dg.solve(dg.pocket(np.column_stack([SIX, SIX[::-1] ** 2]), LABELS))
    (image,) = re.findall(r'base64,([^"]*)', page_of(report, tmp_path, feature_names=names))
    texts = [text.strip() for text in ElementTree.fromstring(base64.b64decode(image)).itertext()]
    assert names[0] in texts and "身長" in texts


def test_a_refusal_leaves_the_old_page(tmp_path):
    report, path = dg.solve(dg.soft_svm(SIX, LABELS)), tmp_path / "page.html"
    path.write_text("old")
    with pytest.raises(dg.InputError, match="not a Problem"):
        dg.write_page(report.problem, path)
    with pytest.raises(dg.InputError, match="feature_names has 2 entries"):
        dg.write_page(report, path, feature_names=["a", "b"])
    with pytest.raises(dg.InputError, match="does not exist"):
        dg.write_page(report, tmp_path / "missing" / "page.html")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def run(folder, *arguments):
    assert main([*map(str, arguments), "--html", str(folder / "page.html")]) == 0
    return (folder / "page.html").read_text(encoding="utf-8")


def test_fit_and_audit_show_each_pair_of_classes_with_its_file_rows(tmp_path):
    data, model = tmp_path / "data.csv", tmp_path / "model"
    data.write_text("size,kind\n0,a\n1,a\n4,b\n5,b\n8,c\n9,c\n")
    for command in (["fit", data, "--save", model], ["audit", model, data]):
        page = run(tmp_path, *command)
        pairs = [words(line) for line in re.findall("<summary>.*</summary>", page)]
        assert heading(page).startswith("optimal: 3 classes")
        assert pairs == ["optimal a against b", "optimal a against c", "optimal b against c"]
        assert "<tr><td>3</td><td>7</td><td>c</td>" in page  # the last sample of a pair, on the last line


def test_select_shows_the_grid_and_the_best_cell(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("size,kind\n0,a\n1,a\n4,b\n5,b\n8,c\n9,c\n")
    page = run(tmp_path, "select", data, "--grid-C", "0.01,10", "--loo", "--jobs", "1")
    assert captions(page)[:2] == ["The grid", "The boundary"]
    assert re.findall(r'<tr class="flagged"><td[^>]*>([^<]*)', page) == ["10"]
    first_pair = page[page.index("<details") : page.index("</details>")]
    assert re.findall(r"<tr><td>\d</td><td>\d</td><td>(\w)", first_pair) == list("aabb")  # and no row of c


def test_a_search_without_a_model_has_a_page(tmp_path):
    page = page_of(dg.select(np.tile(SIX, (2, 1)), np.tile(LABELS, 2), model="hard-svm", n_jobs=1), tmp_path)
    assert heading(page).startswith("infeasible: ") and captions(page) == ["The grid"]


def test_verify_without_a_file(tmp_path):
    page = run(tmp_path, "verify", "--model", "ridge", "--kernel", "linear")
    assert "checks hold" in heading(page)
    assert page.count("<summary>") == 2 and "strong duality" in page and "<math" in page


def test_an_audit_puts_its_causes_under_the_verdict(tmp_path):
    X, y = load_iris(return_X_y=True)
    X, y = X[50:, :2] + 10_000, y[50:]
    audit = dg.audit(SVC(kernel="linear").fit(X, y), X, y)
    page = page_of(audit, tmp_path)
    assert heading(page) == f"not-optimal: {audit.reason}"
    top = words(page[page.index("</header>") : page.index("<h2>")])
    assert audit.causes and all(cause.evidence in top for cause in audit.causes)  # each on one line


def test_an_audit_of_a_penalised_intercept_names_the_constant_column(tmp_path):
    audit = dg.audit(LinearSVC().fit(SIX, LABELS), SIX, LABELS)
    page = page_of(audit, tmp_path, feature_names=["size"])
    assert re.findall(r'"button">([^<]*)', page)[-2:] == ["size", "constant"]
    assert sides(page)[0][1] == "ynw⊤zn≥1−ξn"
