"""Each piece of advice in a message of the command is followed, and works."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

from dualgap.cli import main
from tests.auditing.tools import Commands
from tests.selection.refits import sample

CLEAN = "age,fare,ok\n20,1.5,no\n30,2.5,no\n45,7.5,yes\n50,9.5,yes\n"
TEXT = "age,town,ok\n20,Rome,no\n30,Oslo,no\n45,Rome,yes\n50,Oslo,yes\n"
AMOUNTS = "x,y\n1,0.5\n2,1.7\n4,2.9\n"
PAIRS = "-1 1:1\n-1 1:2\n1 1:5\n1 1:6\n"
GAPS = "age,fare,ok\n20,1.5,no\n30,2.5,no\n,7.5,yes\n,9.5,yes\n"

# The file, the command that refuses it, then pairs: words of the message, and the options that they mean.
OPTIONS = [
    (CLEAN + ",1,no\n", "fit f", "pass --drop-missing", "--drop-missing"),
    (CLEAN + "3,1\n", "fit f", "pass --drop-missing", "--drop-missing"),
    (GAPS, "fit f", "--ignore 'age'", "--ignore age"),
    (
        GAPS,
        "fit f --drop-missing",
        "dropped 2 rows with missing values: 4, 5 (2 for 'age')",
        "--ignore age",
    ),
    ("a,b,y\n,1,no\n,2,yes\n", "fit f --drop-missing", "--ignore 'a'", "--ignore a"),
    (TEXT, "fit f", "--ignore 'town'", "--ignore town", "--one-hot 'town'", "--one-hot town"),
    ("ok,a,b\nno,1,2\nyes,3,5\n", "fit f", "--target 'ok'", "--target ok"),
    (
        CLEAN,
        "fit f --model svr",
        "with --target",
        "--target fare --ignore ok",
        "a classifier",
        "--model lssvm",
    ),
    ("a,b,t\n1,0,x\n2,1,y\n", "fit f --one-hot t", "with --target", "--target b"),
    (AMOUNTS, "fit f", "--model svr", "--model svr"),
    ("a,y\n1,1\n2,1\n", "fit f", "--model one-class", "--model one-class", "another --target", "--target a"),
    (CLEAN.replace("no", "né").encode("cp1252"), "fit f", "cp1252", "--encoding cp1252"),
    (CLEAN.encode("utf-16"), "fit f", "utf-16", "--encoding utf-16"),
    ("a;y\n1,250;no\n2,500;yes\n", "fit f", "--decimal comma", "--decimal comma", "point", "--decimal point"),
    ("a;y\n2,5;no\n1.125;yes\n", "fit f", "--decimal comma", "--decimal comma"),
    (
        "400,500,kind\n1,2,a\n2,3,a\n5,6,b\n7,8,b\n",
        "fit f",
        "--header yes",
        "--header yes",
        "--header no",
        "--header no",
    ),
    ("a,500,1\n1,2,0\n5,6,1\n", "fit f", "--header yes", "--header yes"),
    ('"Survey\n' + CLEAN, "fit f", "--skip-rows", "--skip-rows 1"),
    (CLEAN.replace(",", "~"), "fit f", "--separator", "--separator ~"),
    (PAIRS + "1 1:nan\n", "fit f", "--drop-missing", "--drop-missing"),
    (PAIRS + "1 0:1\n", "fit f --index-base 1", "--index-base 0", "--index-base 0"),
    ("".join(f"{n % 2} 0:{n} 5:1\n" for n in range(1, 6)), "fit f", "--index-base 0", "--index-base 0"),
    (CLEAN, "fit f --gamma 1", "--kernel polynomial or gaussian", "--kernel polynomial"),
    (CLEAN, "fit f --variant smoothed", "--model platt", "--model platt"),
    (CLEAN, "fit f --no-target --ignore ok", "--model one-class", "--model one-class"),
    (CLEAN, "select f --folds 5", "fewer folds", "--folds 2"),
    (CLEAN, "select f --repeats 2", "give holdout", "--holdout 1"),
    (CLEAN, "select f --folds 4 --scoring roc_auc", "fewer folds", "--folds 2"),
    (CLEAN, "select f --folds 2 --scoring neg_log_loss", "balanced_accuracy", "--scoring balanced_accuracy"),
    (
        "age,fare\n,2\n,3\n40,1\n",
        "predict m f",
        "--drop-missing",
        "--drop-missing",
        "--skipped NA",
        "--skipped NA",
    ),
    ("age,fare\nold,2\n", "predict m f", "--skipped NA", "--skipped NA"),
    ("1,2,3,no\n4,5,6,yes\n7,8,9,no\n1,1,1,yes\n", "predict m f", "with --ignore", "--ignore 1"),
]
# The file, the command that refuses it, words of the message, and the file or the command that they ask for.
CHANGES = [
    (CLEAN + "1,5,2,no\n", "fit f", "quote each cell", CLEAN + '"1,500.5",2,no\n'),
    (CLEAN + "Total,21,\n", "fit f --drop-missing", "delete the row", CLEAN),
    (
        "n,a,y\np,1,1\nq,2,2\nr,4,5\nTotal,7,8\n",
        "fit f --ignore n --model svr",
        "delete it",
        "n,a,y\np,1,1\nq,2,2\nr,4,5\n",
    ),
    (CLEAN + "inf,1,no\n", "fit f", "delete the row", CLEAN),
    (CLEAN + "1e200,1,no\n", "fit f", "correct the cell", CLEAN + "1e2,1,no\n"),
    (PAIRS + "1 1:0,5\n", "fit f", "decimal point", PAIRS + "1 1:0.5\n"),
    (PAIRS + "1 1:1 1:2\n", "fit f", "keep one", PAIRS + "1 1:2\n"),
    (PAIRS + "1,2 1:1\n", "fit f", "one label", PAIRS + "1 1:1\n"),
    ("age,price\n1,2\n", "predict m f", "rename", "age,fare\n1,2\n"),
    (
        "".join(f"n{n},1,{n % 2}\n" for n in range(101)),
        "fit f --one-hot 1",
        "--ignore '1'",
        "fit f --ignore 1",
    ),
    (PAIRS, "fit f --target 1", "leave it out", "fit f"),
    (CLEAN, "fit f --sheet 1", "leave it out", "fit f"),
    (CLEAN, "fit f --model pla --tol 1e-3", "leave it out", "fit f --model pla"),
    (CLEAN, "fit f --solver OSQP --max-time 9", "--solver out", "fit f --max-time 9"),
    (CLEAN, "fit f --save f", "another name", "fit f --save g"),
    (CLEAN, "fit f --model lssvm --save-libsvm g", "use --save", "fit f --model lssvm --save g"),
    (
        CLEAN,
        "fit f --kernel rbf --scale --save-libsvm g",
        "use --save",
        "fit f --kernel rbf --scale --save g",
    ),
    (AMOUNTS, "fit f --model svr --class-weight balanced", "--weight", "fit f --model svr"),
    (CLEAN + "9,9,maybe\n", "verify f", "`dualgap fit`", "fit f"),
    (CLEAN, "select f -C 1 --grid-C 1,2 --loo", "not both", "select f --grid-C 1,2 --loo"),
    (CLEAN, "predict f m", "the model, then the data", "predict m f"),
    (CLEAN, "predict m f --probabilities", "--scores", "predict m f --scores"),
    (CLEAN + "9,9,no\n", "audit m f", "`dualgap predict`", "predict m f"),
]


@pytest.fixture
def refusal(dualgap):
    def message(content, command):
        if " m" in command:
            Path("train").write_text(CLEAN)
            dualgap("fit train --save m")
        Path("f").write_bytes(content if isinstance(content, bytes) else content.encode())
        result = dualgap(command)
        assert result.status == 2
        return result.err

    return message


@pytest.mark.parametrize("case", OPTIONS, ids=lambda case: case[2])
def test_advised_options_work(dualgap, refusal, case):
    content, command, *advice = case
    message = refusal(content, command)
    for words, flags in zip(advice[::2], advice[1::2], strict=True):
        assert words in message
        result = dualgap(f"{command} {flags}")
        assert result.status == 0, result.err
    assert not command.startswith("predict") or "--ignore 'age'" not in message


@pytest.mark.parametrize(
    ("content", "command", "words", "change"), CHANGES, ids=[case[2] for case in CHANGES]
)
def test_advised_changes_work(dualgap, refusal, content, command, words, change):
    assert words in refusal(content, command)
    if "\n" in change:
        Path("f").write_text(change)
    result = dualgap(command if "\n" in change else change)
    assert result.status == 0, result.err


def test_one_message_has_the_whole_command_for_a_table_with_text(refusal, capsys):
    rows = [f"{'' if n == 1 else n % 5},P{n},{'ab'[n % 2]},x{n % 3},{n % 4 // 2}" for n in range(12)]
    message = refusal("\n".join(["age,name,home town,-x,y", *rows]), "fit f -C 2")
    command = message.rpartition(": dualgap ")[2]
    assert command == "fit f -C 2 --ignore name --one-hot 'home town' --one-hot 4 --drop-missing\n"
    assert main(shlex.split(command)) == 0
    assert "11 rows, 6 features" in capsys.readouterr().out


def test_an_unseen_category_and_missing_probabilities(dualgap):
    Path("train").write_text(TEXT)
    Path("new").write_text("age,town\n20,Bern\n20,Rome\n")
    for model in ("platt", "logistic"):
        dualgap(f"fit train --one-hot town --model {model} --save m")
        assert "--skipped NA" in dualgap("predict m new").err
        assert dualgap("predict m new --skipped NA --probabilities").out.splitlines()[1] == "NA,NA,NA"


@pytest.mark.parametrize(
    ("header", "first", "warns"),
    [
        ("id,x,y", [3, 8, 9, 40], True),
        ("PassengerId,x,y", [1, 2, 3, 4], True),
        ("id,x,y", [3, 1, 9, 4], False),
        ("paid,x,y", [1, 2, 5, 9], False),
    ],
)
def test_an_increasing_id_gets_a_warning(dualgap, header, first, warns):
    Path("f").write_text("\n".join([header, *(f"{n},{k},{k // 2}" for k, n in enumerate(first))]))
    assert ("warning: column" in dualgap("fit f").out) == warns
    assert "warning" not in dualgap("fit f --ignore 1").out


def test_many_whole_numbers_as_classes_get_a_hint(dualgap):
    Path("f").write_text("".join(f"{n % 11 + n / 50},{n % 11}\n" for n in range(22)))
    assert "pass --model svr" in dualgap("fit f").err
    assert dualgap("fit f --model svr").err == dualgap("fit f --model soft-svm").err == ""


@pytest.mark.parametrize(("flag", "weights"), [("balanced", "balanced"), ("1=3,+0=1/2", {1: 3, 0: 0.5})])
def test_class_weights_are_scikit_learns_and_an_audit_remembers_them(dualgap, flag, weights):
    X, y = sample(40, 4)
    np.savetxt("f", np.column_stack([X, y == 3]), delimiter=",")
    expected = SVC(kernel="linear", tol=1e-9, class_weight=weights).fit(X, 1 * (y == 3)).coef_[0]
    np.testing.assert_allclose(
        dualgap(f"fit f --class-weight {flag} --save m --json").json["w"], expected, atol=1e-4
    )
    assert dualgap(f"select f -C 1 --class-weight {flag} --scoring f1 --save n").status == 0
    for model in "mn":
        np.testing.assert_allclose(dualgap(f"audit {model} f --json").json["w"], expected, atol=1e-4)
    for wrong in ("2=1", "1=0", "1", "balanced --class-weight 1=2"):
        assert dualgap(f"fit f --class-weight {wrong}").status == 2


@pytest.mark.parametrize(("flags", "folds"), [("", 4), ("--folds 2", 2), ("--loo", 4)])
def test_select_holds_out_whole_groups(dualgap, flags, folds):
    Path("f").write_text("x,who,y\n" + "".join(f"{n % 3},p{n % 4},{n % 3 // 2}\n" for n in range(24)))
    found = dualgap(f"select f -C 1 --groups who --json {flags}").json
    assert (len(found["folds"]), found["n_features"]) == (folds, 1)
    assert sum(len({row % 4 for row in held}) for held in found["folds"]) == 4
    assert dualgap("select f --groups who --folds 5").status == 2


def test_accept_harmless(dualgap):
    X, y = sample(200)
    Path("f").write_text("".join(f"{label} 1:{a} 2:{b}\n" for label, (a, b, _) in zip(y, X, strict=True)))
    for options, statuses in (("-e 0.001", [1, 0]), ("-e 1.9", [1, 1])):
        model = Commands().train("svm", options, "f")
        assert [
            dualgap(f"audit {model} f -C 1 {flag}").status for flag in ("", "--accept harmless")
        ] == statuses
    dualgap("fit f --kernel gaussian --max-time 0 --save early")
    assert dualgap("audit early f --accept harmless").status == 1
    dualgap("fit f --kernel gaussian --solver SCS --save near")
    assert [dualgap(f"audit near f --tol 1e-14 {flag}").status for flag in ("", "--accept harmless")] == [
        1,
        0,
    ]
