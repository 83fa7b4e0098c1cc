"""A rule as a sentence, and as a line of the opening picture."""

from collections.abc import Mapping
from typing import Any

from django.utils.text import capfirst

from mining.analyses.blocks import Pattern
from mining.analyses.kind import Headline
from mining.analyses.wording import had, mid_sentence, percent


def marked(pattern: Pattern) -> int:
    """Those who meet a rule's "if"."""
    return pattern["patients"] if "groups" in pattern else pattern.get("left_patients", pattern["patients"])


def headline(summary: Mapping[str, Any], pattern: Pattern) -> Headline | None:
    left = ", later ".join(" and ".join(map(mid_sentence, step)) for step in pattern["steps"])
    if not pattern["right"]:
        share = pattern["support"]
        sentence = f"{percent(share)} of the patients ({pattern['patients']:,}) fit “{left}”."
        legend = ("The share of the patients who have each", "Patients", "")
        return Headline(capfirst(left), pattern["patients"], share, None, sentence, legend)
    if summary["groups"] or None in (pattern["confidence"], pattern["usual"]):
        return None
    definition, right = summary["definition"], mid_sentence(pattern["right"])
    then = f"later {had(right)}" if definition["kind"] == "sequences" else had(right)
    return Headline(
        capfirst(left) + ("" if "event" in definition else f" → {right}"),
        pattern["left_patients"],
        pattern["confidence"],
        pattern["usual"],
        f"Of the {pattern['left_patients']:,} who fit “{left}”, {percent(pattern['confidence'])} {then}, "
        f"against {percent(pattern['usual'])} of all.",
        (
            f"The share who {then}" if "event" in definition else "How often each holds",
            "With the “if”",
            "All",
        ),
    )
