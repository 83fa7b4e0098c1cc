"""A rule as a sentence, and as a line of the opening picture."""

from collections.abc import Mapping
from typing import Any

from django.utils.text import capfirst

from core.words import mid_sentence
from mining.analyses.blocks import Pattern
from mining.analyses.kind import Headline
from mining.analyses.rules.rule import steps_in_words
from mining.analyses.wording import had, percent


def marked(pattern: Pattern) -> int | None:
    """Those who meet a rule's "if"."""
    return pattern["patients"] if "groups" in pattern else pattern.get("left_patients", pattern["patients"])


def _of_groups(pattern: Pattern, left: str) -> Headline | None:
    """A star pattern's own group, beside the one that it was tested against or else the nearest."""
    shares = {each["label"]: each["share"] for each in pattern["groups"]}
    own, unit = shares.pop(pattern["right"]), "results" if "facts" in pattern else "patients"
    rival = pattern.get("rival") or max(shares, key=lambda label: shares[label] or 0)
    unit = f"tested {unit}" if "rival" in pattern else unit  # Earlier results counted the whole group.
    if own is None:
        return None
    usual = "few" if shares[rival] is None else percent(shares[rival])
    return Headline(
        f"{capfirst(left)}: {mid_sentence(pattern['right'])}, against {mid_sentence(rival)}",
        pattern["patients"],
        own,
        shares[rival],
        f"{capfirst(left)} was seen in {percent(own)} of the {unit} in the group "
        f"“{pattern['right']}”, against {usual} in the group “{rival}”.",
        (f"The share of each group's {unit}", "Its own group", "The nearest other"),
    )


def headline(summary: Mapping[str, Any], pattern: Pattern) -> Headline | None:
    left = steps_in_words(pattern["steps"])
    if not pattern["right"]:
        share = pattern["support"]
        sentence = f"{percent(share)} of the patients ({pattern['patients']:,}) fit “{left}”."
        legend = ("The share of the patients who have each", "Patients", "")
        return Headline(capfirst(left), pattern["patients"], share, None, sentence, legend)
    if summary["groups"]:
        return _of_groups(pattern, left)
    if None in (pattern["confidence"], pattern["usual"]):
        return None
    definition, right = summary["definition"], mid_sentence(pattern["right"])
    then = f"later {had(right)}" if definition["kind"] == "sequences" else had(right)
    all_ = "all who were followed from the same days" if summary.get("is_usual_timed") else "all"
    return Headline(
        capfirst(left) + ("" if "event" in definition else f" → {right}"),
        pattern["left_patients"],
        pattern["confidence"],
        pattern["usual"],
        f"Of the {pattern['left_patients']:,} who fit “{left}”, {percent(pattern['confidence'])} {then}, "
        f"against {percent(pattern['usual'])} of {all_}.",
        (
            f"The share who {then}" if "event" in definition else "How often each holds",
            "With the “if”",
            "All",
        ),
    )
