"""The picture and the three sentences with which a list of patterns opens."""

import textwrap

from django.template.defaultfilters import pluralize

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, LIGHT_GREY
from mining.analyses.blocks import Pattern
from mining.analyses.kind import Headline
from mining.analyses.kinds import KINDS
from mining.analyses.listing import PatternFilter
from mining.models import Analysis

MOST_PICTURED, MOST_READ = 6, 10
LONGEST_LABEL = 90


def _leading(analysis: Analysis, listing: PatternFilter) -> list[tuple[Pattern, Headline]]:
    kind = KINDS[analysis.kind]
    patterns = kind.patterns(analysis, listing.rows()[:MOST_READ])
    return [(each, headline) for each in patterns if (headline := kind.headline(analysis.summary, each))]


def sentences_of(analysis: Analysis) -> list[str]:
    """How much held up, the first of the short list, and the other line that concerns the most patients."""
    listing = PatternFilter(analysis, {})
    if not (leading := _leading(analysis, listing)):
        return []
    first, *others = (headline for _, headline in leading)
    patients, count = analysis.summary["patients"], listing.short_count
    among = f"Among {patients:,} patient{pluralize(patients)}" if patients else "In these files"
    if listing.nothing_confirmed:
        return [
            f"{among}, no pattern held up in those who were kept back from the search.",
            f"The first of the list may therefore be chance. {first.sentence}",
            "More patients or more events would tell.",
        ]
    if not count:
        reason = "restate what is known by definition, or differ too little from the usual"
        held = listing.confirmed_count
        none = f"{held:,} pattern{pluralize(held)} held up, but none" if held else "no pattern"
        return [f"{among}, {none} is on the short list.", f"Those below {reason}.", first.sentence]
    found = f"{among}, {count:,} pattern{pluralize(count)}"
    if listing.is_tested:
        checked = "these records" if "file" in analysis.summary else "patients whom the search never saw"
        found += f" made the short list, after a check on {checked}."
    else:
        found += f" {pluralize(count, 'is,are')} on the short list, which no test has confirmed."
    widest = max(others, key=lambda headline: headline.patients, default=None)
    return [found, first.sentence, widest.sentence if widest else "It shows what goes together, not a cause."]


def picture_of(analysis: Analysis, listing: PatternFilter | None = None) -> Chart | None:
    """The first lines of the list as it is filtered and sorted, each beside what it is compared with."""
    listing = listing or PatternFilter(analysis, {})
    if not (leading := _leading(analysis, listing)[:MOST_PICTURED]):
        return None
    headlines = [headline for _, headline in leading]
    names = [
        headline.label + (" (may be chance)" if pattern["verdict"] is False and listing.is_tested else "")
        for pattern, headline in leading
    ]
    measure, own, usual = headlines[0].legend
    shares = {
        name: [None if share is None else round(100 * share, 1) for share in column]
        for name, column in ((own, [h.share for h in headlines]), (usual, [h.usual for h in headlines]))
        if any(share is not None for share in column)
    }
    series = [
        Series(name, shares[name], colour) for name, colour in zip(shares, (BLUE, LIGHT_GREY), strict=False)
    ]
    labels = [textwrap.shorten(name, LONGEST_LABEL, placeholder=" …") for name in names]
    row = 30 + max(map(len, labels)) * 2 // 3  # Pixels, for a label that wraps.
    return Chart.of(
        "The first that match the filters" if listing.is_filtered else "The leading patterns",
        f"{measure}.",
        {
            "Pattern": names,
            "Count": [each.patients for each in headlines],
            **{f"{name} (%)": column for name, column in shares.items()},
        },
        Plot(series, labels, y=Axis(suffix="%"), is_sideways=True, fixed_height=130 + row * len(labels)),
    )
