"""The per-sample table that --samples writes."""

from typing import Any

import numpy as np

from dualgap.io.data.dataset import Dataset
from dualgap.io.data.writing import write_table


def write_samples(path: str, result: Any, data: Dataset) -> None:
    """One line a sample, and with several classes one for each pair that the sample is in."""
    import pandas

    frames, written = [], dict(zip(data.classes, data.layout.labels, strict=True))
    parts = getattr(result, "parts", None) or [(np.arange(len(data.rows)), result)]
    for samples, report in parts:
        frame = report.to_frame()
        if data.codes is not None:
            frame.insert(0, "label", [data.layout.labels[code] for code in data.codes[samples]])
        frame.insert(0, "row", data.rows[samples])
        if len(parts) > 1:
            negative, positive = report.problem.classes
            frame.insert(0, "positive", written.get(positive, str(positive)))
            frame.insert(0, "negative", written.get(negative, str(negative)))
        frames.append(frame)
    table = pandas.concat(frames).astype(object)
    write_table(path, list(table.columns), table.where(table.notna(), None).itertuples(index=False))
