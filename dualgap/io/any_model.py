"""A model file of any kind: dualgap's own, LIBSVM's or LIBLINEAR's."""

import re

from dualgap.core.errors import InputError
from dualgap.io.data.source import errors_naming, read_bytes
from dualgap.io.peers import ModelFile, parse_model_file
from dualgap.io.stored.file import parse_model
from dualgap.io.stored.model import SavedModel

_PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n|\(dp\d|x[\x01^\x9c\xda]")  # the last is joblib's zlib


def load_model(path: str) -> SavedModel | ModelFile:
    with errors_naming(path):
        content = read_bytes(path)
        if _PICKLE.match(content):
            raise InputError(
                "it looks like a pickle, which is never loaded because it can run code; if you trust it, "
                "load it in Python, and call its predict or dualgap.audit(model, X, y)"
            )
        model = parse_model_file(content)
        if model is None and content.strip() and b"{" not in content[:100]:
            raise InputError(
                "it is not a dualgap model file, nor LIBSVM's or LIBLINEAR's; give the model, then the data"
            )
        return model or parse_model(content)
