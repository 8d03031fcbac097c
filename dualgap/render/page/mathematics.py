"""A problem's primal and dual as typeset mathematics.

A statement follows from the loss and the intercept, not from the model's name, so that it is also right for
the variants that other libraries fit.
"""

from dataclasses import dataclass
from string import Template

from latex2mathml.converter import convert
from markupsafe import Markup

from dualgap.core import losses
from dualgap.core.kernels import KERNEL_PARAMETERS, is_built_in
from dualgap.core.models import PARAMETERS
from dualgap.core.problem import Problem

Rows = list[tuple[str, str]]  # a few words, then LaTeX

# $f is a score, $CSUM the weighted sum over the samples, and $C one sample's cost.
# $SSUM and $S are the same without C.
_NORM = r"\frac{1}{2} w^\top w"
_QUADRATIC = r"\frac{1}{2} \alpha^\top Q \alpha"
_IN_BETA = r"\frac{1}{2} \beta^\top K \beta"
_FROM_ALPHA = r"Q_{nm} = y_n y_m K_{nm}, \quad w = \sum_n \alpha_n y_n z_n"
_FROM_BETA = r"w = \sum_n \beta_n z_n"
_BOX = r"0 \le \alpha_n \le $C"
_TUBE_TERM = r" - \varepsilon \sum_n |\beta_n|"
_UP, _DOWN = r"_n^{\wedge}", r"_n^{\vee}"


@dataclass(frozen=True)
class _Pair:
    primal: str
    primal_constraints: tuple[str, ...]
    dual: str
    dual_constraints: tuple[str, ...]
    where: tuple[str, ...] = (_FROM_ALPHA,)
    variables: tuple[str, str] = ("", r"\alpha")  # the primal's beside w and b, and the dual's
    primal_where: tuple[str, ...] = ()


# The losses that the lectures write with slack variables or in α.
_SLIDES: dict[type[losses.Loss], _Pair] = {
    losses.HardMargin: _Pair(
        _NORM, (r"y_n $F \ge 1",), rf"\sum_n \alpha_n - {_QUADRATIC}", (r"\alpha_n \ge 0",)
    ),
    losses.Hinge: _Pair(
        rf"{_NORM} + $CSUM \xi_n",
        (r"y_n $F \ge 1 - \xi_n", r"\xi_n \ge 0"),
        rf"\sum_n \alpha_n - {_QUADRATIC}",
        (_BOX,),
        variables=(r",\xi", r"\alpha"),
    ),
    losses.SquaredHinge: _Pair(
        rf"{_NORM} + $CSUM \xi_n^2",
        (r"y_n $F \ge 1 - \xi_n",),
        rf"\sum_n \alpha_n - {_QUADRATIC} - \sum_n \frac{{\alpha_n^2}}{{4 $C}}",
        (r"\alpha_n \ge 0",),
        variables=(r",\xi", r"\alpha"),
    ),
    losses.Logistic: _Pair(
        rf"{_NORM} + $CSUM \ln (1 + e^{{-y_n $F}})",
        (),
        rf"$CSUM H(\alpha_n / $C) - {_QUADRATIC}",
        (_BOX,),
        (r"H(p) = {-p} \, \ln \, p - (1 - p) \, \ln (1 - p)", _FROM_ALPHA),
    ),
    losses.Tube: _Pair(
        rf"{_NORM} + $CSUM (\xi{_DOWN} + \xi{_UP})",
        (
            rf"y_n - $F \le \varepsilon + \xi{_UP}",
            rf"$F - y_n \le \varepsilon + \xi{_DOWN}",
            rf"\xi{_DOWN} \ge 0, \quad \xi{_UP} \ge 0",
        ),
        rf"y^\top \beta - {_IN_BETA} - \varepsilon \sum_n (\alpha{_UP} + \alpha{_DOWN})",
        (rf"0 \le \alpha{_UP} \le $C, \quad 0 \le \alpha{_DOWN} \le $C",),
        (rf"\beta_n = \alpha{_UP} - \alpha{_DOWN}, \quad {_FROM_BETA}",),
        (r",\xi", r"\alpha"),
    ),
    losses.Squared: _Pair(
        rf"{_NORM} + $CSUM (y_n - $F)^2",
        (),
        rf"y^\top \beta - {_IN_BETA} - \sum_n \frac{{\beta_n^2}}{{4 $C}}",
        (),
        (_FROM_BETA,),
        ("", r"\beta"),
    ),
}
_SQUARED_TUBE = _Pair(
    rf"{_NORM} + $CSUM \xi_n^2",
    (r"|y_n - $F| \le \varepsilon + \xi_n",),
    _SLIDES[losses.Squared].dual + _TUBE_TERM,
    (),
    (_FROM_BETA,),
    (r",\xi", r"\beta"),
)
_ONE_CLASS = _Pair(
    rf"{_NORM} + $CSUM \xi_n",
    (r"w^\top z_n + b \ge 1 - \xi_n", r"\xi_n \ge 0, \quad b = {-1}"),
    r"2 \sum_n \alpha_n - \frac{1}{2} \alpha^\top K \alpha",
    (_BOX,),
    (r"w = \sum_n \alpha_n z_n",),
    (r",\xi", r"\alpha"),
)
_NU_FORMS = {  # by task; N counts the samples by weight
    "classification": _Pair(
        rf"{_NORM} - \nu N \rho + $SSUM \xi_n",
        (r"y_n $F \ge \rho - \xi_n", r"\xi_n \ge 0"),
        f"-{_QUADRATIC}",
        (r"\sum_n \alpha_n = \nu N", r"0 \le \alpha_n \le $S"),
        variables=(r",\rho,\xi", r"\alpha"),
    ),
    "regression": _Pair(
        rf"{_NORM} + C \nu N \varepsilon + $CSUM (\xi{_DOWN} + \xi{_UP})",
        (*_SLIDES[losses.Tube].primal_constraints, r"\varepsilon \ge 0"),
        rf"y^\top \beta - {_IN_BETA}",
        (rf"\sum_n (\alpha{_UP} + \alpha{_DOWN}) \le C \nu N", *_SLIDES[losses.Tube].dual_constraints),
        _SLIDES[losses.Tube].where,
        (r",\varepsilon,\xi", r"\alpha"),
    ),
    "one-class": _Pair(
        rf"{_NORM} - \nu N \rho + $SSUM \xi_n",
        (r"w^\top z_n \ge \rho - \xi_n", r"\xi_n \ge 0, \quad b = {-\rho}"),
        r"-\frac{1}{2} \alpha^\top K \alpha",
        (r"\sum_n \alpha_n = \nu N", r"0 \le \alpha_n \le $S"),
        _ONE_CLASS.where,
        (r",\rho,\xi", r"\alpha"),
    ),
}
_MISTAKE = r"y_n (w^\top z_n + b) \le 0"
_UPDATE = [("while", _MISTAKE), ("set", r"w \leftarrow w + y_n z_n, \quad b \leftarrow b + y_n")]
_WITHOUT_DUAL: dict[str, Rows] = {  # by plan
    "platt": [
        ("first", rf"\underset{{w,b}}{{\min}} \; {_NORM} + $CSUM \max (0, 1 - y_n $F)"),
        ("then", r"\underset{A,B}{\min} \; \sum_n \ln (1 + e^{-y_n (A f_n + B)})"),
        ("where", r"f_n = w^\top z_n + b, \quad P({+1} \mid x) = \theta(A f + B)"),
    ],
    "mistake-count": [
        ("", rf"\underset{{w,b,m}}{{\min}} \; {_NORM} + $CSUM m_n"),
        ("subject to", r"y_n $F \ge 1 \quad \text{unless} \quad m_n = 1"),
        ("", r"m_n \in \{0, 1\}"),
    ],
    "pla": _UPDATE,
    "pocket": [*_UPDATE, ("keep the least", rf"\sum_n [{_MISTAKE}]")],
}


@dataclass(frozen=True)
class Typeset:
    """Rows of words and MathML. `dual` is empty for a model without one."""

    title: str
    primal: list[tuple[str, Markup]]
    dual: list[tuple[str, Markup]]
    kernel: Markup
    settings: str


def statement(problem: Problem, *, has_one_C: bool = True) -> Typeset:
    is_weighted = bool((problem.weights != 1).any())
    symbols = {
        "F": r"(w^\top z_n + b)" if problem.free_b else r"w^\top z_n",
        "S": "s_n" if is_weighted else "1",
        "SSUM": r"\sum_n s_n" if is_weighted else r"\sum_n",
        "C": "C_n" if is_weighted else "C",
        "CSUM": r"\sum_n C_n" if is_weighted else r"C \sum_n",
    }
    primal, dual = (
        [(words, typeset(Template(latex).substitute(symbols))) for words, latex in rows]
        for rows in _sides(problem)
    )
    values, known = problem.parameters | problem.kernel.settings, PARAMETERS | KERNEL_PARAMETERS
    fixed = [name for name in values if has_one_C or name != "C"]
    settings = [f"{known[name].symbol} = {float(values[name]):g}" for name in fixed]
    settings += [f"λ = 1/(2C) = {problem.lam:g}"] * ("C" in fixed)
    settings += ["Cₙ is C times the sample's weight"] * (is_weighted and "C" in values)
    settings += ["N is the sum of the sample weights"] * (is_weighted and "nu" in values)
    left = r"K_{nm} = z_n^\top z_m" if is_built_in(problem.kernel) else "K_{nm}"
    formula = typeset(f"{left} = {problem.kernel.latex}")
    return Typeset(problem.model.summary, primal, dual, formula, ", ".join(settings))


def _from_loss(loss: losses.Loss) -> _Pair:
    """For a loss that has no slide. The conjugate of a piecewise linear one is spelled out as a box."""
    dual, box = rf"-{_IN_BETA} - $CSUM \ell^*(y_n, {{-\beta_n}} / $C)", []
    if loss.quadratic_dual and loss.degree == 1 and loss.two_sided:
        dual = rf"y^\top \beta - {_IN_BETA}" + (_TUBE_TERM if loss.epsilon else "")
        box = [rf"{{-{loss.rise:g}}} \, $C \le \beta_n \le {loss.fall:g} \, $C"]
    primal, definition = rf"{_NORM} + $CSUM \ell(y_n, $F)", rf"\ell(y, f) = {loss.latex}"
    return _Pair(primal, (), dual, tuple(box), (_FROM_BETA,), ("", r"\beta"), (definition,))


def _sides(problem: Problem) -> tuple[Rows, Rows]:
    model = problem.model
    if model.c_form is not None:
        pair = _NU_FORMS[model.task]
    elif model.loss is None:
        return _WITHOUT_DUAL.get(model.plan, []), []
    else:
        pair = (
            _ONE_CLASS if model.task == "one-class" else _SLIDES.get(model.loss) or _from_loss(problem.loss)
        )
    if model.loss is losses.Squared and problem.epsilon:
        pair = _SQUARED_TUBE
    balance = r"\sum_n y_n \alpha_n = 0" if _FROM_ALPHA in pair.where else r"\sum_n \beta_n = 0"
    unknowns = ("w,b" if problem.free_b else "w") + pair.variables[0]
    primal = [
        ("", rf"\underset{{{unknowns}}}{{\min}} \; {pair.primal}"),
        *_listed("subject to", pair.primal_constraints),
        *_listed("where", pair.primal_where),
    ]
    dual = [
        ("", rf"\underset{{{pair.variables[1]}}}{{\max}} \; {pair.dual}"),
        *_listed("subject to", (balance,) * problem.is_balanced + pair.dual_constraints),
        *_listed("where", pair.where),
    ]
    return primal, dual


def _listed(words: str, formulas: tuple[str, ...]) -> Rows:
    return [("" if place else words, latex) for place, latex in enumerate(formulas)]


def typeset(latex: str) -> Markup:
    """Only dualgap's own LaTeX comes here, never a user's text."""
    return Markup(convert(latex, display="block"))
