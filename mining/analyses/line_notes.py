"""Words what a line of a short list says of itself: its steps, its parts and the published score."""

from collections.abc import Mapping
from typing import Any

from mining.analyses.blocks import Pattern

# For a kind's `method`.
CONFIRMATION = (
    "A pattern is confirmed in the held-out patients by Fisher's exact test, and by a "
    "Cochran-Mantel-Haenszel test that allows for age, sex and follow-up, at a false discovery rate of 5%."
)
SHORT_LIST = (
    "Each line of the short list adds to a logistic model of age, sex and the lines above it. What a line's "
    "parts predict is the product of their odds ratios."
)
SYNERGIES = {
    "more": "Together they do more than their parts predict.",
    "as_predicted": "Not shown to do more than its parts predict.",
    "less": "Together they do less than their parts predict.",
}
# For a kind's downloads.
LINE_COLUMNS = {"synergy": "Beside what its parts predict", "adds_to_score": "Adds to the published score"}


def line_notes(pattern: Pattern, summary: Mapping[str, Any]) -> list[str]:
    labels = summary["item_labels"]
    steps = [
        f"{labels[step['item']]}, {step['rate']:.0%} of {step['patients']:,}"
        for step in pattern.get("ladder", [])
        if step["item"] in labels and step["rate"] is not None
    ]
    # A star pattern's rate is no risk, and depends on the sizes of its groups.
    notes = [f"Steps: {'; '.join(steps)}."] if len(steps) > 1 and not summary.get("groups") else []
    if pattern.get("synergy"):
        notes.append(SYNERGIES[pattern["synergy"]])
    if pattern.get("adds_to_score") is not None:
        notes.append(
            f"{'Adds' if pattern['adds_to_score'] else 'Not shown to add'} to the score “{summary['score']}”."
        )
    elif summary.get("score") and pattern.get("is_chosen"):
        notes.append(f"Too few have the score “{summary['score']}” to tell whether it adds to that.")
    return notes
