"""The child process of `timing.time_call`."""

import importlib
import json
import sys
import time
from pathlib import Path

from mining.algorithms.machine_code import COMPILING_WATCHERS

if __name__ == "__main__":  # A process that the function spawns imports this module too.
    compiled = []
    COMPILING_WATCHERS.append(lambda: compiled.append(True))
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
    print(json.dumps([seconds, value, bool(compiled)]))
