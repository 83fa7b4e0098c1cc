"""Follows a cohort to an event, compares its groups, and fits one model of the groups and the adjustments."""

from itertools import count
from typing import Any

import numpy as np

from core.errors import UserError
from core.statistics.regression import p_value
from core.words import capitalised, listed
from mining.analyses.baseline.columns import Column, read_columns, read_groups
from mining.analyses.baseline.fields import is_known_later
from mining.analyses.baseline.search import index_name, usable_groups
from mining.analyses.baseline.table import published
from mining.analyses.blocks import Measure, Result, Text
from mining.analyses.study import Study
from mining.analyses.survival import effects as shown
from mining.analyses.survival.course import Course, read_course
from mining.analyses.survival.groups import compare
from mining.analyses.survival.model import FEWEST_EVENTS, Model, fit
from mining.analyses.wording import had
from patients.warehouse.cohorts import VISIT

SMALLEST_GROUP = 5
_EFFECT = ("term", "ratio", "low", "high")


def search(study: Study) -> Result:
    settings = study.settings
    snapshot = study.snapshot
    scope = study.scope
    fewest = study.scope.fewest_patients
    study.progress("Following the patients", 0.2, 0.5)
    course = read_course(study)
    _refuse_hindsight(study, course)
    left_out = {reason: published(patients, fewest) for reason, patients in course.left_out.items()}
    _require_events(course, left_out, fewest)
    groups = Column("", "", np.zeros(len(course.rows)), {"all": "All patients"})
    if settings["by"]:
        groups = read_groups(snapshot, scope, settings["by"]).among(course.rows)
        groups, without_group = usable_groups(groups, fewest, SMALLEST_GROUP)
        course = course.among(groups.is_known)
        groups = groups.among(groups.is_known)
        left_out = left_out | without_group
        _require_events(course, left_out, fewest)
    comparison = compare(course, groups, fewest, snapshot.cohort.unit != VISIT)

    columns = [each.among(course.rows) for each in read_columns(snapshot, scope, settings["adjust"])]
    # A number that both makes the groups and is adjusted for enters the model as that number.
    if settings["by"] and not {settings["by"], groups.key} & set(settings["adjust"]):
        columns.insert(0, groups)
    report, steps = study.progress("Fitting the model", 0.5, 0.95), count()
    model = fit(course, columns, fewest, lambda: report(1 - 0.8 ** next(steps))) if columns else Model()
    study.notes += model.reasons
    effects, patients = shown.effects_of(model), len(course.rows)

    texts, blocks = [f"{_opening(course, fewest)} {comparison.reading}".strip()], comparison.blocks
    if effects:
        texts.append(shown.reading_of(course, model, effects))
        texts += [] if course.is_logistic else [shown.check_of(effects)]
        blocks += shown.blocks_of(course, model, effects, fewest)
    summary = {
        "log_rank": comparison.log_rank and comparison.log_rank._asdict(),
        "effects": [
            dict(zip(_EFFECT, (each.term.key, *shown.ratio_of(each.term)), strict=True)) for each in effects
        ],
        "model": _model_summary(course, model, effects, fewest) if columns else None,
        "left_out": left_out,
    }
    title = f"Survival after {course.origin}" if course.is_death else capitalised(course.event)
    title += f", by {groups.name}" if settings["by"] else ""
    return Result(
        published(patients, fewest).value,
        [*(Text(text, patients) for text in texts), *blocks],
        title,
        summary,
        _methods(study, course, bool(comparison.log_rank), model),
    )


def _refuse_hindsight(study: Study, course: Course) -> None:
    keys = dict.fromkeys(filter(None, [study.settings["by"], *study.settings["adjust"]]))
    later = [study.catalogue[key].label for key in keys if is_known_later(key, study.catalogue)]
    if not later or study.snapshot.cohort.landmark_days:
        return
    if course.days is not None:
        raise UserError(
            f'"{later[0]}" is known only after the index, so it would sort patients by how long they lived. '
            "Set a landmark, of 30 days for example: time then runs from that day."
        )
    study.notes.append(
        f"Recorded for the whole stay, and so perhaps after the event: {', '.join(later)}. A patient who "
        "dies early has no time for a treatment, which makes it look better than it is."
    )


def _require_events(course: Course, left_out: dict[str, Measure], fewest: int) -> None:
    needed, events = max(FEWEST_EVENTS, fewest), int(course.had_event.sum())
    if not len(course.rows) and not left_out:
        raise UserError("No patient matches this cohort.")
    if events >= needed and (fewest == 1 or len(course.rows) >= 2 * fewest):
        return
    reasons = [f"{patients.shown(fewest) or 'a few'} {reason}" for reason, patients in left_out.items()]
    found = f"there {'is' if events == 1 else 'are'} {events} among {len(course.rows):,} patients"
    raise UserError(
        f"Too few events to analyse {course.event}: "
        + (
            f"{found}, and it takes {needed}."
            if fewest == 1
            else f"it takes {needed}, among {2 * fewest} patients."
        )
        + (f" Left out: {'; '.join(reasons)}." if reasons else "")
        + " Take more patients or a longer time, or choose a commoner event."
    )


def _opening(course: Course, fewest: int) -> str:
    patients, events = len(course.rows), int(course.had_event.sum())
    if 0 < patients - events < fewest:
        return f"Nearly all of {published(patients, fewest).value:,} patients had the event."
    patients, events = (published(each, fewest).value for each in (patients, events))
    when = f" within {course.span} of {course.origin}" if course.span else f" after {course.origin}"
    return f"Of {patients:,} patients, {events:,} {had(course.event)}{'' if course.days is None else when}."


def _model_summary(course: Course, model: Model, effects: list[shown.Effect], fewest: int) -> dict[str, Any]:
    drifts = {each.term.key: p_value(each.term.drift) for each in effects if each.term.drift is not None}
    is_hidden = any(0 < each < fewest for each in (model.lost_to_blanks, model.patients - model.events))
    counts = {"patients": model.patients, "events": model.events, "lost_to_blanks": model.lost_to_blanks}
    return {
        "kind": "logistic" if course.is_logistic else "cox",
        **{name: None if is_hidden else published(each, fewest) for name, each in counts.items()},
        "references": {each.term.column.key: each.term.reference for each in effects if each.term.level},
        "p": {each.term.key: each.p for each in effects},
        "proportional_hazards_p": drifts,
    }


def _methods(study: Study, course: Course, has_log_rank: bool, model: Model) -> str:
    index, fewest = index_name(study.snapshot.cohort), study.scope.fewest_patients
    if course.days is None:
        sentences = [
            f"The outcome was {course.event}, as recorded for {index}. Shares have Wilson intervals."
        ]
    else:
        end = f"the end of follow-up or {course.span}" if course.span else "the end of follow-up"
        sentences = [
            f"Time ran from {index} to {course.event}, and was censored at {end}.",
            "Survival was estimated by the Kaplan-Meier method, with Greenwood's log-log intervals."
            if course.is_death
            else "Cumulative incidence was estimated by the Aalen-Johansen method, with death as a competing "
            "risk and intervals on the log-log scale.",
        ]
    specific = "" if course.is_death else "cause-specific "
    if has_log_rank:
        sentences.append(f"The groups' {specific}hazards were compared by the log-rank test.")
    if model.terms:
        names = listed(list(dict.fromkeys(term.column.name for term in model.terms)))
        if course.is_logistic:
            sentences.append(f"Odds ratios came from one logistic regression on {names}.")
        else:
            sentences.append(
                f"The {specific}hazard ratios came from one Cox regression on {names}, with Efron's method "
                "for ties. Proportional hazards were checked by scaled Schoenfeld residuals against the rank "
                "of time."
            )
        if course.weights is not None and not (course.weights == 1).all():
            sentences.append(
                "Patients whose follow-up ended early were left out of it, and the others were weighted by "
                "the inverse probability of censoring, with robust standard errors."
            )
        if any(not term.level for term in model.terms):
            sentences.append("Measurements entered as linear terms.")
        sentences += ["Missing values were not imputed.", shown.who_is_in(model, fewest)]
    sentences += [
        "Intervals are 95%, and tests two-sided.",
        "Counts were rounded to 5." if fewest > 1 else "",
    ]
    return " ".join(filter(None, sentences))
