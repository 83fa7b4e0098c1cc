"""The public heart tables as prediction tasks, and the protocol that measures a classifier on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold

from mining.algorithms.evaluation import Predictions

UCI_COLUMNS = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num".split()  # noqa: SIM905
UCI_NUMBERS = ["age", "trestbps", "chol", "thalach", "oldpeak", "ca"]
FRAMINGHAM_NUMBERS = ["AGE", "TOTCHOL", "SYSBP", "DIABP", "CIGPDAY", "BMI", "HEARTRTE", "GLUCOSE"]
FRAMINGHAM_CATEGORIES = [
    *("SEX", "CURSMOKE", "DIABETES", "BPMEDS", "educ"),
    *("PREVCHD", "PREVAP", "PREVSTRK", "PREVHYP"),
]
TEN_YEARS = 3652
BLANKED_SHARE = 0.3


@dataclass(frozen=True)
class Task:
    rows: pd.DataFrame
    outcomes: np.ndarray
    repeats: int
    hold_out_hospitals: bool = False

    def splits(self, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if self.hold_out_hospitals:
            return LeaveOneGroupOut().split(self.rows, groups=self.rows["hospital"])
        return StratifiedKFold(5, shuffle=True, random_state=seed).split(self.rows, self.outcomes)

    def blanked(self, seed: int) -> pd.DataFrame:
        hidden = np.random.default_rng(seed).random(self.rows.shape) < BLANKED_SHARE
        return self.rows.mask(hidden & (self.rows.columns != "hospital"))


@dataclass(frozen=True)
class Accuracy:
    auroc: float
    log_loss: float
    slope: float


def measure(task: Task, make_model: Callable, first_seed: int = 0) -> tuple[Accuracy, Accuracy]:
    """Out-of-fold accuracy, averaged over the repeats: on whole test rows, and on blanked ones."""
    figures = []
    for seed in range(first_seed, first_seed + task.repeats):
        versions = (task.rows, task.blanked(seed))
        risks = np.empty((2, len(task.rows)))
        for train, test in task.splits(seed):
            model = make_model().fit(task.rows.iloc[train], task.outcomes[train])
            risks[:, test] = [model.predict_proba(rows.iloc[test])[:, 1] for rows in versions]
        pooled = [Predictions(task.outcomes, risk) for risk in risks]
        figures.append([[p.auroc().value, p.log_loss().value, p.calibration_slope().value] for p in pooled])
    whole, blanked = np.mean(figures, axis=0).tolist()
    return Accuracy(*whole), Accuracy(*blanked)


def _typed(table: pd.DataFrame, numbers: list[str]) -> pd.DataFrame:
    kinds = {name: float if name in numbers else "category" for name in table}
    return table.astype(kinds).reset_index(drop=True)


def uci(data: Path, hospitals: tuple[str, ...], repeats: int, hold_out_hospitals: bool = False) -> Task:
    files = {name: data / "uci-heart" / f"processed.{name}.data" for name in hospitals}
    table = pd.concat(
        pd.read_csv(file, names=UCI_COLUMNS, na_values="?").assign(hospital=name)
        for name, file in files.items()
    ).drop_duplicates()
    table[["chol", "trestbps"]] = table[["chol", "trestbps"]].replace(0, np.nan)
    rows = table.drop(columns=["num"] if len(hospitals) > 1 else ["num", "hospital"])
    return Task(_typed(rows, UCI_NUMBERS), (table["num"] > 0).to_numpy(), repeats, hold_out_hospitals)


def framingham(data: Path, flag: str = "MI_FCHD", day: str = "TIMEMIFC") -> Task:
    table = pd.read_csv(data / "framingham" / "frmgham2.csv").query("PERIOD == 1 and PREVMI == 0")
    had = (table[flag] == 1) & (table[day] <= TEN_YEARS)
    died = (table["DEATH"] == 1) & (table["TIMEDTH"] <= TEN_YEARS)
    followed = had | died | (table[day] >= TEN_YEARS)
    rows = table.loc[followed, FRAMINGHAM_NUMBERS + FRAMINGHAM_CATEGORIES]
    return Task(_typed(rows, FRAMINGHAM_NUMBERS), had[followed].to_numpy(), 2)


def mi_complication(data: Path, outcome: str = "LET_IS") -> Task:
    table = pd.read_csv(data / "mi-complications" / "MI.csv")
    rows = table.iloc[:, np.r_[1:92, 95:99, 105:112]]
    numbers = [name for name in rows if rows[name].nunique() > 2 and name not in ("IBS_POST", "ZSN_A")]
    return Task(_typed(rows, numbers), (table[outcome] > 0).to_numpy(), 2)


def erbil(data: Path) -> Task:
    rows = pd.read_csv(data / "other-tables" / "erbil.csv")
    outcomes = (rows.pop("Result") == "positive").to_numpy()
    return Task(_typed(rows, [name for name in rows if name != "Gender"]), outcomes, 2)


def cardio(data: Path, patients: int = 5000) -> Task:
    rows = pd.read_csv(data / "other-tables" / "cardio_train.csv", sep=";", index_col="id", nrows=patients)
    outcomes = (rows.pop("cardio") == 1).to_numpy()
    return Task(_typed(rows, ["age", "height", "weight", "ap_hi", "ap_lo"]), outcomes, 1)


FOUR_HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")

# Each task with the AUROC that the default model must reach: on whole rows, and on blanked ones.
TASKS: dict[str, tuple[Callable[[Path], Task], float, float]] = {
    "cleveland": (lambda data: uci(data, ("cleveland",), 5), 0.905, 0.875),
    "uci_pooled": (lambda data: uci(data, FOUR_HOSPITALS, 3), 0.904, 0.887),
    "uci_new_hospital": (lambda data: uci(data, FOUR_HOSPITALS, 1, hold_out_hospitals=True), 0.857, 0.824),
    "framingham": (framingham, 0.790, 0.761),
    "mi_death": (mi_complication, 0.869, 0.840),
    "erbil": (erbil, 0.985, 0.931),
}
