"""Private. The `dualgap` command."""

from collections.abc import Sequence

from dualgap.cli.dispatch import dispatch

# Each command is the module of its name (with _ for -), which has `configure(parser)` and
# `run(args) -> exit status`. Only the module of the command that is asked for is imported.
COMMANDS = {
    "verify": "solve the primal and the dual apart, and check one against the other",
    "fit": "train a model by the fastest route that ends in a proof, and save it",
    "predict": "apply a saved model to a file",
    "audit": "recheck a trained model against its data",
    "claims": "test every claim of the lectures, on random data or on a file",
    "compare": "run each installed solver on the primal and the dual, and judge each answer",
    "models": "print the map of models, with their forms and QP sizes",
    "select": "choose C and the kernel's parameters by certified validation",
    "check-dual": "test hand-derived duals against a model",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 for `optimal`, 1 for another verdict and 2 for bad input."""
    return dispatch(COMMANDS, argv)
