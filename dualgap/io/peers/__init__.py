"""Private. The model files of LIBSVM and LIBLINEAR, read and written.

It may import the rest of `io`, `fitted` and the layers below them.
"""

import re

from dualgap.core.errors import InputError, LimitError
from dualgap.io.data.source import as_text
from dualgap.io.peers.liblinear_file import LiblinearModel, parse_liblinear
from dualgap.io.peers.libsvm_file import LibsvmModel, parse_libsvm

ModelFile = LibsvmModel | LiblinearModel
_FIRST_WORD = re.compile(rb"(?:\xef\xbb\xbf)?\s*(svm_type|solver_type)\b")


def parse_model_file(content: bytes) -> ModelFile | None:
    """None if the content is neither tool's."""
    if (opening := _FIRST_WORD.match(content)) is None:
        return None
    try:
        text = as_text(content, None)
    except LimitError:
        raise
    except InputError:
        raise InputError("the model file is damaged: it is not plain text; restore it from a copy") from None
    return parse_libsvm(text) if opening[1] == b"svm_type" else parse_liblinear(text)
