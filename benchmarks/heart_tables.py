"""The public heart tables as prediction tasks, and the protocol that measures a classifier on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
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
GUSTO_NUMBERS = ["age", "pulse", "sysbp", "height", "weight", "st_leads"]
HEPATITIS_FILES = ("dispat", "indis", "rel12")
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


def out_of_fold(task: Task, make_model: Callable) -> np.ndarray:
    """Risks by repeat, then for whole test rows and for blanked ones, then by patient."""
    risks = np.empty((task.repeats, 2, len(task.rows)))
    for seed in range(task.repeats):
        versions = (task.rows, task.blanked(seed))
        for train, test in task.splits(seed):
            model = make_model().fit(task.rows.iloc[train], task.outcomes[train])
            risks[seed][:, test] = [model.predict_proba(rows.iloc[test])[:, 1] for rows in versions]
    return risks


def measure(task: Task, make_model: Callable) -> tuple[Accuracy, Accuracy]:
    """Out-of-fold accuracy, averaged over the repeats: on whole test rows, and on blanked ones."""
    pooled = [[Predictions(task.outcomes, risks) for risks in both] for both in out_of_fold(task, make_model)]
    figures = [
        [[p.auroc().value, p.log_loss().value, p.calibration_slope().value] for p in both] for both in pooled
    ]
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


def cardio(data: Path, patients: int | None = None) -> Task:
    rows = pd.read_csv(data / "other-tables" / "cardio_train.csv", sep=";", index_col="id", nrows=patients)
    outcomes = (rows.pop("cardio") == 1).to_numpy()
    return Task(_typed(rows, ["age", "height", "weight", "ap_hi", "ap_lo"]), outcomes, 1)


def gusto(data: Path) -> Task:
    """Death within 30 days, with each region held out in turn."""
    table = pd.read_csv(data / "gusto" / "gusto-regions-1-10.csv").rename(columns={"region": "hospital"})
    table[["pulse", "sysbp"]] = table[["pulse", "sysbp"]].replace(0, np.nan)
    outcomes = (table.pop("dead_30_days") == "yes").to_numpy()
    rows = _typed(table.drop(columns=["id", "site_group"]), GUSTO_NUMBERS)
    return Task(rows, outcomes, 1, hold_out_hospitals=True)


def cardiac_surgery(data: Path) -> Task:
    """Death within 30 days, with each surgeon held out in turn."""
    table = pd.read_csv(data / "series" / "cardiac-surgery.csv").rename(columns={"surgeon": "hospital"})
    outcomes = ((table["status"] == 1) & (table["time"] <= 30)).to_numpy()
    return Task(_typed(table[["Parsonnet", "hospital"]], ["Parsonnet"]), outcomes, 1, hold_out_hospitals=True)


def kaggle_heart(data: Path) -> Task:
    rows = pd.read_csv(data / "other-tables" / "kaggle-heart.csv").drop_duplicates()
    rows = rows.replace({"ca": 4, "thal": 0}, np.nan)
    outcomes = (rows.pop("target") == 0).to_numpy()
    return Task(_typed(rows, UCI_NUMBERS), outcomes, 2)


def liver_trial(data: Path) -> Task:
    """Death within five years of the first visit, among those followed that long or until death."""
    table = pd.read_csv(data / "other-tables" / "pbcseq.csv").query("day == 0")
    died = (table["status"] == 2) & (table["futime"] <= TEN_YEARS / 2)
    followed = died | (table["futime"] > TEN_YEARS / 2)
    rows = table[followed].drop(columns=["id", "futime", "status", "day"])
    return Task(
        _typed(rows, [name for name in rows if rows[name].nunique() > 3]), died[followed].to_numpy(), 2
    )


def hepatitis(data: Path) -> Task:
    """Type C against B, from sex, age and the mean of each patient's blood panels."""
    people, panels, links = (pd.read_csv(data / "hepatitis" / f"{name}.csv") for name in HEPATITIS_FILES)
    means = links.merge(panels, on="in_id").drop(columns="in_id").groupby("m_id").mean()
    rows = people.set_index("m_id").join(means)
    outcomes = (rows.pop("Type") == 1).to_numpy()
    return Task(_typed(rows, [name for name in rows if name != "sex"]), outcomes, 2)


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

# The tables that have no floor.
MORE_TASKS: dict[str, Callable[[Path], Task]] = {
    "gusto_new_region": gusto,
    "surgery_new_surgeon": cardiac_surgery,
    "cardio_first_5000": partial(cardio, patients=5000),
    "kaggle_heart": kaggle_heart,
    "liver_trial": liver_trial,
    "hepatitis": hepatitis,
}
OTHER_OUTCOMES: dict[str, Callable[[Path], Task]] = {
    "cardio, all 70,000": cardio,
    "framingham death": partial(framingham, flag="DEATH", day="TIMEDTH"),
    "framingham stroke": partial(framingham, flag="STROKE", day="TIMESTRK"),
    "framingham angina": partial(framingham, flag="ANGINA", day="TIMEAP"),
    "mi atrial fibrillation": partial(mi_complication, outcome="FIBR_PREDS"),
    "mi lung oedema": partial(mi_complication, outcome="OTEK_LANC"),
    "mi heart failure": partial(mi_complication, outcome="ZSN"),
    "mi reinfarction": partial(mi_complication, outcome="REC_IM"),
}
