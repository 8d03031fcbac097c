import gc
import os

from hypothesis import HealthCheck, settings

# The tests run in one process a core, and their matrices are too small to gain from threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "agg")

settings.register_profile(
    "dualgap",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=20,
    suppress_health_check=HealthCheck,
)
settings.load_profile("dualgap")


def pytest_collection_finish():
    # Or every full collection of garbage would walk all the libraries and all the tests again.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
