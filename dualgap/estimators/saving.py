"""A fitted estimator as what `dg.save` writes: with its proof where the file has a place for that."""

from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier, is_regressor

from dualgap.core.models import MODELS
from dualgap.core.nu import boundary_width
from dualgap.fitted.pairs import MAX_CLASSES
from dualgap.fitted.predictor import rounded
from dualgap.fitted.reports import SlimCertificate
from dualgap.io.stored.estimator import SavedEstimator, Task
from dualgap.io.stored.file import check_storable, dataset_of, python_dataset, record
from dualgap.io.stored.model import SavedModel, python_layout


def saved_model(estimator: Any) -> SavedModel:
    kernel, predictor, rule = estimator._stated_kernel(), estimator._predictor, estimator._rule()
    check_storable(kernel)
    names = list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None
    if rule == "votes" and predictor.sigmoids is None and (whole := _with_proof(estimator, names)):
        return whole
    classes = tuple(estimator.classes_.tolist()) if is_classifier(estimator) else ()
    task: Task = "classification" if classes else "regression" if is_regressor(estimator) else "one-class"
    if task == "one-class":  # the file has no rule for a row on the boundary, which is inside
        predictor = replace(predictor, intercepts=predictor.intercepts + boundary_width(predictor.intercepts))
    layout = python_layout(estimator.n_features_in_, classes, names)
    certificate = SlimCertificate.of(estimator.certificate_)
    return SavedEstimator(
        type(estimator).__name__, task, kernel, layout, classes, predictor, rule, certificate
    )


def _with_proof(estimator: Any, names: list[str] | None) -> SavedModel | None:
    """As the command would save the same fit; None if it has no such fit."""
    reports, source = estimator._reports, getattr(estimator, "_pairs", None)
    if not reports or not hasattr(estimator, "_rows") or any(report.primal is None for report in reports):
        return None
    model = reports[0].problem.model
    if model.loss is None or model != MODELS[model.name]:
        return None
    if len(reports) == 1:
        data = dataset_of(reports[0], names)
        return record(data, None, [(data.rows, reports[0])])
    if source is None or source.labels.codes.min() < 0 or len(source.labels.classes) > MAX_CLASSES:
        return None
    data = python_dataset(rounded(source.X), source.labels, rounded(source.weights), names)
    return record(data, None, list(zip(estimator._rows, reports, strict=True)))
