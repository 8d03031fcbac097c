import gc
import os
import signal
from collections import defaultdict

from hypothesis import HealthCheck, settings

# The tests run in one process a core, and their matrices are too small to gain from threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "agg")

# A shell starts a background job with Ctrl-C ignored, and the tests' own processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "dualgap",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=20,
    suppress_health_check=HealthCheck,
)
settings.load_profile("dualgap")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="one case of each test that is not marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("quick"):
        return
    cases = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("slow"):
            cases[item.nodeid.partition("[")[0]].append(item)
    kept = [own[len(own) // 2] for own in cases.values()]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def pytest_collection_finish():
    # Or every full collection of garbage would walk all the libraries and all the tests again.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
