"""A utility pattern as a sentence, and as a line of the opening picture."""

from collections.abc import Mapping
from typing import Any

from core.words import mid_sentence
from mining.analyses.blocks import Pattern
from mining.analyses.kind import Headline
from mining.analyses.wording import had, percent


def headline(summary: Mapping[str, Any], pattern: Pattern) -> Headline | None:
    if pattern["rate"] is None or pattern["rest_rate"] is None or summary["events"] == summary["patients"]:
        return None
    findings, event = " and ".join(map(mid_sentence, pattern["labels"])), had(summary["event"])
    return Headline(
        pattern["text"],
        pattern["patients"],
        pattern["rate"],
        pattern["rest_rate"],
        f"Of the {pattern['patients']:,} with {findings}, {percent(pattern['rate'])} {event}, "
        f"against {percent(pattern['rest_rate'])} of the rest.",
        (f"The share who {event}", "With the pattern", "The rest"),
    )
