"""The private state of the estimators that 0.1.0 pickled."""

from typing import Any

import numpy as np
from scipy import sparse

from dualgap.estimators.inputs import KernelView
from dualgap.fitted.predictor import Predictor
from dualgap.fitted.reports import Reports
from dualgap.fitted.sklearn_kernels import constant_kernel

MODULES = ("calibration", "certificates", "spaces")


class _OldCalibration:
    """Has a `sigmoid` and its `radius`."""


class _OldView:
    """Each fitted estimator holds one, and hands it the rest of its state."""

    kernel: Any
    rows: Any

    def migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        names = ("_space", "_note", "_b", "_weights", "_used", "_vectors", "_calibrations")
        old = {name: state.pop(name, None) for name in names}
        if "certificate_" not in state:  # its last fit failed
            return state
        view, weights = KernelView(self.kernel, self.rows), old["_weights"]
        if not view.has_features:  # the weights were those of the rows in use alone
            N, used = state["_rows"][0].max() + 1, sparse.coo_array(weights)
            shape = state.get("shape_fit_", (N,))[0], used.shape[1]
            weights = sparse.csr_array((used.data, (old["_used"][used.row], used.col)), shape=shape)
        sigmoids = None
        if calibrations := old["_calibrations"]:
            sigmoids = np.transpose([(each.sigmoid.A, each.sigmoid.B) for each in calibrations])
            state["_sigmoid_radii"] = np.array([each.radius for each in calibrations])
        has_vectors = view.has_features and not state["_reports"][0].problem.is_linear
        kernel, vectors = (self.kernel, old["_vectors"]) if has_vectors else (None, None)
        predictor = Predictor(weights, old["_b"], kernel, vectors, sigmoids, takes_gram=not view.has_features)
        return state | {"_view": view, "_predictor": predictor, "_reports": Reports(state["_reports"])}


Calibration, Certificates, Space, _constant = _OldCalibration, Reports, _OldView, constant_kernel
