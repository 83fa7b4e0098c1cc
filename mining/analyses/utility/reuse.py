"""Mines a repeated analysis from what the earlier one found, with exactly the result of a fresh run."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd

from mining.algorithms.control import Control
from mining.algorithms.patterns import Patterns
from mining.algorithms.utility.query import UtilityQuery
from mining.algorithms.utility.result import UtilityResult, move_threshold, update_utility
from mining.algorithms.utility.transactions import Transactions
from mining.analyses import phrases
from mining.analyses.study import Study
from mining.analyses.utility.sharing import mine_on_workers
from patients.warehouse.files import cache_folder
from patients.warehouse.findings import Finding

KEPT_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Searched:
    names: list[str]
    utilities: np.ndarray  # Of each name.
    patients: np.ndarray  # Of each transaction.
    transactions: Transactions

    def fingerprints(self) -> np.ndarray:
        """Equal for two rows of the same patient with the same findings."""
        rows = self.transactions
        pairs = np.repeat(self.patients, np.diff(rows.offsets)) << 20 | rows.items
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(pd.util.hash_array(pairs))])
        return np.diff(running[rows.offsets])


def mine_reusing(study: Study, searched: Searched, query: UtilityQuery) -> tuple[Patterns, int, str]:
    """The patterns, their least utility, and a sentence on the work that was reused, if any."""
    control, now = study.control(), searched.transactions
    earlier = _load(_path(study, study.earlier.job_id)) if study.earlier else None
    if earlier is None or not _is_comparable(*earlier, searched, query):
        result, reuse = mine_on_workers(study.run, now, query, control)
    else:
        before, result = earlier
        old, new = before.fingerprints(), searched.fingerprints()
        removed, added = before.transactions.take(~np.isin(old, new)), now.take(~np.isin(new, old))
        if len(removed) or len(added):
            result = update_utility(result, now, removed=removed, added=added, control=control)
        result = move_threshold(result, now, min_utility=query.min_utility, top=query.top, control=control)
        reuse = phrases.UPDATED(added=len(added), removed=len(removed))
    result, patterns, threshold = _one_step_each(result, searched, query, control)
    with suppress(OSError):  # The disk is full, or an erasure is clearing the folder.
        _save(_path(study, study.run.job.pk), searched, result)
    return patterns, threshold, reuse


def _one_step_each(
    result: UtilityResult, searched: Searched, query: UtilityQuery, control: Control
) -> tuple[UtilityResult, Patterns, int]:
    """Drops patterns with two steps of one variable, and searches on until `top` others are found."""
    variables = pd.factorize(np.array([Finding.read(name).variable for name in searched.names]))[0]
    asked = query.top or 0
    while True:
        found = result.patterns
        owners = np.repeat(np.arange(len(found)), np.diff(found.offsets))
        # Items are in order, and so the steps of a variable are neighbours.
        is_repeat = (np.diff(variables[found.tokens]) == 0) & (np.diff(owners) == 0)
        kept = found.take(~np.isin(np.arange(len(found)), owners[1:][is_repeat]))
        if not query.top or (len(kept) < query.top and len(found) < asked):
            return result, kept, query.min_utility or int(kept.measures[:, 0].min(initial=result.threshold))
        if len(kept) >= query.top:
            threshold = int(kept.measures[query.top - 1, 0])
            return result, kept.take(kept.measures[:, 0] >= threshold), threshold
        asked *= 3
        result = move_threshold(result, searched.transactions, top=asked, control=control)


def _is_comparable(before: Searched, result: UtilityResult, now: Searched, query: UtilityQuery) -> bool:
    same_items = before.names == now.names and np.array_equal(before.utilities, now.utilities)
    return same_items and replace(result.query, min_utility=query.min_utility, top=query.top) == query


def _path(study: Study, job_id: object) -> Path:
    # Beside the snapshots: it holds patients' findings, and an erasure clears that folder.
    return cache_folder(study.scope.hospital_id) / "searches" / f"{job_id}.npz"


def _save(path: Path, searched: Searched, result: UtilityResult) -> None:
    path.parent.mkdir(exist_ok=True)
    for old in path.parent.iterdir():
        if old.stat().st_mtime < time.time() - KEPT_SECONDS:
            old.unlink(missing_ok=True)
    arrays = [searched.utilities, searched.patients, *vars(searched.transactions).values()]
    np.savez(path, np.frombuffer(result.to_bytes(), np.uint8), np.array(searched.names, str), *arrays)


def _load(path: Path) -> tuple[Searched, UtilityResult] | None:
    try:
        with ZipFile(path) as archive:
            if archive.testzip():
                return None
        with np.load(path) as stored:
            result, names, utilities, patients, *rows = stored.values()
    except (OSError, BadZipFile, EOFError, ValueError, RuntimeError):  # Missing or damaged: search afresh.
        return None
    searched = Searched(names.tolist(), utilities, patients, Transactions(*rows))
    return searched, UtilityResult.from_bytes(result.tobytes())
