"""Template helpers that word the notes under a line of a short list."""

from django import template

from mining.analyses.line_notes import line_notes

register = template.Library()
register.filter(line_notes)


@register.simple_tag
def weighting_note(events: int, patients: int, rate: float | None) -> str:
    """The reason for two figures, where a rate is not its plain counts."""
    if rate is None or abs(rate - events / patients) < 0.0005:
        return ""
    return f" Allowing for those whose follow-up ended early, that is {rate:.1%}."
