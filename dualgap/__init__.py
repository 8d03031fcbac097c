"""Kernel machines that come with a proof: solvers propose, and an independent verifier decides.

The public names are those of __init__.pyi. Every other module is private.
"""

import lazy_loader

from dualgap import old_pickles as _old_pickles

__version__ = "0.1.0"

# Each name is imported on first use, so that `import dualgap` stays instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_old_pickles.register()
