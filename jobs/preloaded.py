"""Importing this loads all that long jobs use, in the process from which they are forked.

Nothing here may start a thread or open a connection.
"""

import gc
from importlib import import_module

import django
from django.conf import settings

from core.preloading import freeze_what_is_loaded, preload

gc.disable()
django.setup()
if settings.PRELOADS:
    preload()
for module in ["jobs.worker", *settings.JOB_MODULES]:
    import_module(module)
freeze_what_is_loaded()
gc.set_threshold(50_000)
gc.enable()
