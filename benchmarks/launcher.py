"""Runs `launcher.py CAP COMMAND...` and prints its figures as JSON.

A child's peak memory starts from its parent's, so the parent has to be a process as small as this.
"""

import json
import resource
import subprocess
import sys
import time

cap, *command = sys.argv[1:]
started, printed, capped = time.perf_counter(), "", False
try:
    ended = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=float(cap) or None
    )
except subprocess.TimeoutExpired:
    capped = True
else:
    printed = ended.stdout
    if ended.returncode:
        printed += ended.stderr
        print(f"{command[0]} failed:\n{ended.stderr[-2000:]}", file=sys.stderr)
seconds = float(cap) if capped else time.perf_counter() - started
kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1024 if sys.platform == "darwin" else 1)
print(json.dumps({"seconds": seconds, "megabytes": kilobytes / 1024, "capped": capped, "printed": printed}))
