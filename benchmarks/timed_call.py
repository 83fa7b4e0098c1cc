"""The child process of `timing.time_call`."""

import gc
import importlib
import json
import sys
import time
from pathlib import Path


def has_compiled() -> bool:
    if "numba" not in sys.modules:
        return False
    from numba.core.dispatcher import Dispatcher

    return any(issubclass(type(each), Dispatcher) and each.stats.cache_misses for each in gc.get_objects())


module, name, arguments, warm, output = json.loads(sys.argv[1])
function = getattr(importlib.import_module(module), name)
if warm:
    function(*arguments)
    # Deleting the first call's result is no part of the work.
    if output:
        Path(output).unlink()
started = time.perf_counter()
value = function(*arguments)
seconds = time.perf_counter() - started
print(json.dumps([seconds, value, has_compiled()]))
