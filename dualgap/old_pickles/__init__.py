"""Private. All that serves only the pickles of earlier releases, which name modules that have since moved.

Each file here is named after a package of such a release. Its `MODULES` lists that package's modules that are
gone, and it holds the classes that they held. It may import anything, and nothing imports it but pickle.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


class _MovedModules:
    """A finder and loader. It has no base class, since importlib.abc would slow every `import dualgap`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        root, _, rest = name.partition(".")
        package, _, module = rest.partition(".")
        stand_in = f"{__name__}.{package}"
        if root != "dualgap" or package == "old_pickles" or not package or find_spec(stand_in) is None:
            return None
        if module and module not in import_module(stand_in).MODULES:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, loader_state=stand_in, is_package=not module)

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # the default module

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        names = vars(import_module(module.__spec__.loader_state))
        vars(module).update({name: value for name, value in names.items() if not name.startswith("__")})


def register() -> None:
    """Last in line, so that only a module which does not exist is looked for here."""
    sys.meta_path.append(_MovedModules())
