"""Stored kernels: they take what Numba's would, and are never stale or damaged."""

import subprocess
import sys
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pytest

from mining.algorithms.compiled import kernel, record
from mining.algorithms.machine_code import COMPILING_WATCHERS
from mining.algorithms.machine_code.source import fingerprint

CALLER = """
from mining.algorithms.compiled import kernel

@kernel
def total(number):
    return helpers.scaled(number) + LIMIT
"""
HELPERS = """
import numpy as np
from mining.algorithms.compiled import int64, operation, step

TABLE = np.array([1, 2])

@operation(int64, int64)
def doubled(builder, number):
    return builder.add(number, number)

@step
def scaled(number, extra=0):
    return doubled(number) * TABLE[1] + extra + 5
"""

WARM_UP = """
import gc, pkgutil, sys
import mining.algorithms
from mining.algorithms.machine_code.kernels import Kernel
from mining.algorithms.warm_up import compile_every_kernel

compile_every_kernel()
print("numba" in sys.modules)
for module in pkgutil.walk_packages(mining.algorithms.__path__, "mining.algorithms."):
    if "@kernel" in open(module.module_finder.find_spec(module.name).origin).read():
        __import__(module.name)
print(*(each.step.function for each in gc.get_objects() if type(each) is Kernel and not each.variants))
"""


class Pair(NamedTuple):
    cells: np.ndarray
    scale: float


@kernel
def weigh(pair, grid, small, is_wanted, nothing):
    if not is_wanted:
        raise ValueError
    pair.cells[1].second = small
    return grid[1, 0] * pair.scale, pair.cells[0].first + grid.size, small < 0, np.uint64(2**64 - 1)


def loaded(helpers=HELPERS, limit=100):
    """The kernel, as a new process would have it."""
    module, names = ModuleType("helpers"), {"__name__": "caller", "LIMIT": limit}
    exec(helpers, vars(module))
    exec(CALLER, names := names | {"helpers": module})
    return names["total"]


def test_arguments_and_results_keep_their_values():
    pair, grid = Pair(np.array([(7, 0), (0, 0)], record("first second")), 0.5), np.arange(12.0).reshape(3, 4)
    for view in (grid, grid.T, grid[::2, 1:]):
        found = weigh(pair, view, np.int32(-3), True, None)
        assert found == (view[1, 0] / 2, 7 + view.size, True, 2**64 - 1)
    assert pair.cells[1]["second"] == -3
    with pytest.raises(RuntimeError, match="raised"):
        weigh(pair, grid, np.int32(0), False, None)
    with pytest.raises(OverflowError):
        weigh(pair, grid, 2**63, True, None)
    with pytest.raises(TypeError, match="cannot take a list"):
        weigh(pair, [1], 0, True, None)


@pytest.mark.parametrize("old, new", [("+ 5", "+ 6"), ("1, 2]", "1, 3]"), (".add", ".mul"), ("=0", "=1")])
def test_a_change_in_another_module_changes_the_fingerprint(old, new):
    assert fingerprint(loaded().step) == fingerprint(loaded("# A remark.\n" + HELPERS).step)
    assert fingerprint(loaded().step) != fingerprint(loaded(HELPERS.replace(old, new)).step)


def test_a_kernel_is_compiled_again_only_if_it_changed_or_its_file_is_unsound(tmp_path, monkeypatch, request):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    compiled = []
    COMPILING_WATCHERS.append(lambda: compiled.append(True))
    request.addfinalizer(COMPILING_WATCHERS.pop)
    assert (loaded()(1), loaded()(1), len(compiled)) == (109, 109, 1)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert (loaded()(1), loaded()(1), len(compiled)) == (109, 109, 2)
    assert (loaded(limit=200)(1), len(compiled)) == (209, 3)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(file / "unwritable"))
    assert loaded()(1) == 109


@pytest.mark.slow
def test_the_warm_up_leaves_no_kernel_to_compile():
    """A new kernel that fails this needs a line in `mining.algorithms.warm_up`."""
    runs = (subprocess.check_output([sys.executable, "-c", WARM_UP], text=True) for _ in range(2))
    assert "False\n\n" in runs  # The first may have had to compile.
