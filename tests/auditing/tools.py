"""The real LIBSVM and LIBLINEAR, as fixtures."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest


class Packages:
    """LIBSVM and LIBLINEAR as their makers' Python packages."""

    def __init__(self):
        svm, linear = pytest.importorskip("libsvm.svmutil"), pytest.importorskip("liblinear.liblinearutil")
        self.read = svm.svm_read_problem
        self.functions = {
            "svm": (svm.svm_train, svm.svm_save_model, svm.svm_load_model, svm.libsvm.svm_predict),
            "liblinear": (linear.train, linear.save_model, linear.load_model, linear.predict),
        }

    def train(self, tool, options, data):
        train, save, _, _ = self.functions[tool]
        ctypes.CDLL(None).srand(1)  # LIBLINEAR's dual solvers shuffle with rand()
        y, rows = self.read(str(data))
        if "-t 4" in options:
            from libsvm.svm import svm_problem

            model = train(svm_problem(y, rows, isKernel=True), f"-q {options}")
        else:
            model = train(y, rows, f"-q {options}")
        save(f"{data}.model", model)
        return Path(f"{data}.model")

    def predict(self, tool, model, data):
        _, _, load, predict = self.functions[tool]
        (y, rows), loaded = self.read(str(data)), load(str(model))
        if tool == "liblinear":
            return np.array(predict(y, rows, loaded, "-q")[0])
        # The package's own svm_predict overruns a buffer on nu-SVC with three classes.
        from libsvm.svm import gen_svm_nodearray

        return np.array([predict(loaded, gen_svm_nodearray(row)[0]) for row in rows])


class Commands:
    """The same as the commands of Debian's libsvm-tools and liblinear-tools."""

    def __init__(self):
        if not (shutil.which("svm-train") and shutil.which("liblinear-train")):
            pytest.skip("needs libsvm-tools and liblinear-tools")

    def train(self, tool, options, data):
        self._run(f"{tool}-train", "-q", *options.split(), data, f"{data}.model")
        return Path(f"{data}.model")

    def predict(self, tool, model, data):
        self._run(f"{tool}-predict", "-q", data, model, f"{data}.out")
        return np.loadtxt(f"{data}.out")

    def _run(self, *words):
        subprocess.run(words, check=True, capture_output=True, timeout=60)


@pytest.fixture(params=[Packages, Commands])
def tools(request):
    return request.param()


@pytest.fixture
def packages():
    return Packages()
