"""A version number in a result's pickle, so that a later release can tell what it has to migrate."""

from typing import Any, ClassVar

from dualgap.core.errors import InputError


class VersionedPickle:
    _PICKLE_VERSION: ClassVar[int] = 1

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"version": self._PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("version") > self._PICKLE_VERSION:
            raise InputError("this result was pickled by a later dualgap; upgrade to open it")
        vars(self).update(state)
