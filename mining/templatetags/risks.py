"""Template filters that word risks and the figures of a model's card."""

from django import template
from django.utils.html import format_html

from mining.prediction import wording
from patients.records.dates import When

register = template.Library()
register.filter("risk", wording.as_percent)
register.filter("frequency", wording.as_frequency)


@register.simple_tag
def intended_use(in_full: bool = False) -> str:
    return wording.INTENDED_USE_IN_FULL if in_full else wording.INTENDED_USE


@register.filter
def limits(estimate: dict[str, float] | None, style: str = ".2f") -> str:
    return f"{estimate['low']:{style}} to {estimate['high']:{style}}" if estimate else ""


@register.filter
def figure(estimate: dict[str, float] | None, style: str = ".2f") -> str:
    return f"{estimate['value']:{style}}" if estimate else "not available"


@register.filter
def with_limits(estimate: dict[str, float] | None, style: str = ".2f") -> str:
    return format_html(
        '{}<div class="cell-note text-nowrap">{}</div>', figure(estimate, style), limits(estimate, style)
    )


@register.filter
def signed(points: float) -> str:
    return f"{points:+.1f}".replace("-", "−") if round(points, 1) else "0.0"


@register.filter
def span_of_days(days: int) -> str:
    count, unit = (
        (days // 365, "year") if days >= 365 else (days // 30, "month") if days > 60 else (days, "day")
    )
    return f"{count} {unit}{'' if count == 1 else 's'}"


@register.filter
def ago(when: When, today: int) -> str:
    if when.day is None or not when.date:
        return ""
    return f"{span_of_days(today - when.day)} ago" if when.day < today else "today"


@register.filter
def hundred_people(risk: float) -> list[bool]:
    return [person < round(100 * risk) for person in range(100)]


@register.filter
def bar_width(points: float, longest: float) -> int:
    """In percent of a cell whose middle is zero."""
    return round(50 * abs(points) / longest) if longest else 0
