"""Makes the slow imports ahead of need. Modules put them off for the commands' sake; servers should not."""

import atexit
import gc
from importlib import import_module
from pkgutil import iter_modules

from django.conf import settings

_LEFT_OUT = {"migrations", "management", "compiler"}  # The compiler is Numba, which few processes need.


def preload() -> None:
    """Call it before any other thread imports: two threads can each leave the other a half-made module."""
    for package in settings.PRELOADED_PACKAGES:
        _import_all(package)
    for module in [settings.ROOT_URLCONF, *settings.PRELOADED_LIBRARIES]:
        import_module(module)


def freeze_what_is_loaded() -> None:
    """No search for cycles then looks through the libraries, which stops every thread and copies pages."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # Or DuckDB would report its objects as leaked.


def _import_all(name: str) -> None:
    for child in iter_modules(getattr(import_module(name), "__path__", [])):
        if child.name not in _LEFT_OUT:
            _import_all(f"{name}.{child.name}")
