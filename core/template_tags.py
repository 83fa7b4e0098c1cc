"""Template tags and filters that every page has."""

import re
from typing import Any

from django import template
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from core.charts import Chart
from core.charts.downloads import formats_of, sign_chart
from core.charts.plotly_json import figure_of
from core.charts.tree import tree_html
from core.lists import tag

register = template.Library()
register.filter("state_tag", tag)
register.filter(tree_html)


@register.simple_tag
def icon(name: str, size: int = 16) -> SafeString:
    drawing = render_to_string(f"bs_icon/{name}.svg", {"height": size})
    return format_html('<span class="icon" aria-hidden="true">{}</span>', drawing)


@register.inclusion_tag("components/chart.html", takes_context=True)
def chart(context: template.Context, chart: Chart, is_brief: bool = False) -> dict[str, Any]:
    """A chart with its table and downloads.

    A brief one shows the first sentence of its note and the key to its marks. The rest is with its table.
    """
    key = chart.plot.key_to_marks if chart.plot else ""
    words = chart.full_note.removesuffix(key)
    note, *more = re.split(r"(?<=\.) (?=[A-Z0-9])", words, maxsplit=1) if is_brief else [words]
    figure = figure_of(plot) if (plot := chart.drawn_plot) else None
    downloads = {"signed": sign_chart(context["request"], chart), "formats": formats_of(chart)}
    return {"chart": chart, "figure": figure, "note": note + key, "more": "".join(more)} | downloads


@register.inclusion_tag("components/pages.html", takes_context=True)
def pages(context: template.Context, page: Any) -> dict[str, Any]:
    return {"page": page, "request": context["request"]}


@register.inclusion_tag("components/stat.html")
def stat(label: str, value: Any, note: str = "") -> dict[str, Any]:
    return {"label": label, "value": value, "note": note}


@register.simple_block_tag
def empty_state(content: SafeString, title: str, icon: str = "inbox") -> SafeString:
    """What a page with nothing in it shows. The content says what to do."""
    return render_to_string("components/empty_state.html", {"title": title, "name": icon, "content": content})


@register.filter
def percent(fraction: float | None, decimals: int = 1) -> str:
    is_number = isinstance(fraction, int | float) and fraction == fraction
    return f"{fraction:.{decimals}%}" if is_number else "not available"
