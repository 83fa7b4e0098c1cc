"""A stored result as a JSON document, as plain text and as files to download."""

from functools import partial
from typing import Any

from rest_framework import serializers

from core.charts.cells import cell_text
from core.charts.chart import Chart, from_json
from core.charts.document import Document
from core.charts.downloads import file_of_document
from core.csv_files import csv_text
from core.errors import NotFound
from hospitals.audit import audit
from hospitals.gate import Gate
from mining.analyses.blocks import Pattern
from mining.analyses.kind import Download, Kind
from mining.analyses.kinds import KINDS
from mining.analyses.listing import PatternFilter
from mining.analyses.opening import picture_of, sentences_of
from mining.analyses.paper import bundle_of, document_of, methods_of
from mining.models import Analysis

PATTERNS_PRINTED, PATTERNS_DRAWN = 20, 5


class AnalysisSerializer(serializers.ModelSerializer[Analysis]):
    cohort = serializers.JSONField(source="cohort_filters")
    outcome = serializers.JSONField(source="outcome_fields", allow_null=True)

    class Meta:
        model = Analysis
        fields = ["id", "kind", "title", "hospital", "created_at", "parameters", "cohort", "outcome"]
        fields += ["data_version", "program_version", "format", "summary"]


class AnalysisResultSerializer(AnalysisSerializer):
    patterns = serializers.SerializerMethodField()
    methods = serializers.SerializerMethodField()
    opening = serializers.SerializerMethodField(help_text="Three plain sentences on a list of patterns.")
    blocks = serializers.SerializerMethodField()

    class Meta(AnalysisSerializer.Meta):
        fields = [*AnalysisSerializer.Meta.fields, "methods", "opening", "blocks", "patterns"]

    def to_representation(self, analysis: Analysis) -> dict[str, Any]:
        own = {key: analysis.summary.get(key) for key in KINDS[analysis.kind].json_keys}
        return super().to_representation(analysis) | own

    def get_methods(self, analysis: Analysis) -> str:
        return methods_of(analysis)

    def get_opening(self, analysis: Analysis) -> list[str]:
        return sentences_of(analysis)

    def get_blocks(self, analysis: Analysis) -> list[dict[str, Any]]:
        return _stored_blocks(analysis)

    def get_patterns(self, analysis: Analysis) -> list[dict[str, Any]]:
        if self.context.get("omits_patterns"):
            return []
        patterns = KINDS[analysis.kind].patterns(analysis)
        for pattern in patterns:
            del pattern["number"], pattern["fingerprint"]
        return patterns


def as_json(analysis: Analysis) -> dict[str, Any]:
    """What the API answers, and what `analyse KIND --json` prints."""
    return dict(AnalysisResultSerializer(analysis).data)


def _stored_blocks(analysis: Analysis) -> list[dict[str, Any]]:
    """The overview is made from a summary that has lost its small counts already."""
    return [*(block.stored(fewest=1) for block in KINDS[analysis.kind].overview(analysis)), *analysis.blocks]


def blocks_of(analysis: Analysis) -> list[dict[str, Any]]:
    """Every block but the patterns, as a paragraph ("text") or as a Chart ("chart"), with its "type"."""
    blocks = []
    for block in _stored_blocks(analysis):
        if block["type"] == "figures":
            figures = Chart("Figures", "", ["Figure", "Value"], from_json(block["figures"]))
            blocks.append({"type": "figures", "chart": figures})
        elif block["type"] == "chart":
            blocks.append({"type": "chart", "chart": Chart.from_json(block)})
        elif block.get("text"):
            blocks.append(block)
    return blocks


def as_text(analysis: Analysis) -> str:
    """What `analyse KIND` prints: every block, and the first of the patterns."""
    heading = [analysis.title, analysis.patients_text]
    heading += [*analysis.summary["notes"], *sentences_of(analysis)]
    parts = [block.get("text") or _text_table(block["chart"]) for block in blocks_of(analysis)]
    if analysis.has_patterns:
        kind, listing = KINDS[analysis.kind], PatternFilter(analysis, {})
        if listing.nothing_confirmed:
            heading.append("No pattern was confirmed.")
        if listing.short_count and analysis.summary.get("no_score"):
            heading.append(analysis.summary["no_score"])
        shown, total = _first_patterns(analysis, listing), analysis.pattern_count
        # A patient's subtree has a heading of its findings, which reads better than its brackets.
        lines = (f"{each.get('heading') or each['text']}\n    {kind.describe(each)}" for each in shown)
        parts.append("\n".join(lines))
        if analysis.summary.get("applies") is not False:
            parts.append(f"{len(shown)} of {total:,} patterns. All are at {analysis.get_absolute_url()}")
    return "\n\n".join(["\n".join(heading), *filter(None, parts)])


def _first_patterns(analysis: Analysis, listing: PatternFilter) -> list[Pattern]:
    kind = KINDS[analysis.kind]
    asked = kind.asked_for(analysis)
    rest = listing.rows().exclude(number__in=[pattern["number"] for pattern in asked])
    return asked + kind.patterns(analysis, rest[:PATTERNS_PRINTED])


def _text_table(chart: Chart) -> str:
    if chart.is_long_curve:
        return f"{chart.title}\nAdd --json or -o for its {len(chart.rows):,} points."
    rows = [[cell_text(cell) for cell in row] for row in (chart.columns, *chart.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(filter(None, [chart.title, chart.note, *lines]))


def _write_csv(analysis: Analysis, patterns: list[Pattern]) -> str:
    """The patterns as one table. Without any, each block under its title, with a blank row between them."""
    columns, rows = KINDS[analysis.kind].columns, list[Any]()
    if analysis.has_patterns:
        rows += [[], list(columns.values()), *([pattern.get(key) for key in columns] for pattern in patterns)]
    for block in [] if analysis.has_patterns else blocks_of(analysis):
        if chart := block.get("chart"):
            headings, cells = chart.flat
            rows += [[], [chart.title], headings, *cells]
        else:
            rows += [[], [block["text"]]]
    return "\ufeff" + csv_text(rows[1:])


def _document(analysis: Analysis, patterns: list[Pattern] | None = None) -> Document:
    """With these patterns, or else with the first of the short list."""
    kind, blocks = KINDS[analysis.kind], blocks_of(analysis)
    charts = list(filter(None, [picture_of(analysis), *(block.get("chart") for block in blocks)]))
    if analysis.has_patterns and patterns is None:
        first = _first_patterns(analysis, PatternFilter(analysis, {}))
        rows = [[pattern["text"], kind.describe(pattern)] for pattern in first]
        charts.append(Chart("The first patterns", "", ["Pattern", "Figures"], rows))
        charts += map(kind.chart, first[:PATTERNS_DRAWN]) if kind.chart else ()
    elif analysis.has_patterns:
        rows = [[_plain(pattern.get(key)) for key in kind.columns] for pattern in patterns or []]
        charts.append(Chart("Patterns", "", list(kind.columns.values()), rows))
    texts = [block["text"] for block in blocks if "text" in block]
    return document_of(analysis, [*analysis.summary["notes"], *sentences_of(analysis), *texts], charts)


def _plain(cell: Any) -> Any:
    return cell if cell is None or type(cell) in (int, float) else str(cell)


def _write_document(extension: str, analysis: Analysis, patterns: list[Pattern]) -> bytes:
    document = _document(analysis, patterns if extension == "xlsx" else None)
    return bundle_of(document) if extension == "zip" else file_of_document(document, extension)


def downloads_of(kind: Kind) -> dict[str, Download]:
    labels = {"xlsx": "Excel", "docx": "Word", "pdf": "PDF", "zip": "Everything for a paper (ZIP)"}
    return {
        "csv": Download("CSV", "text/csv; charset=utf-8", _write_csv),
        **{
            key: Download(label, "", partial(_write_document, key), key == "xlsx")
            for key, label in labels.items()
        },
        **kind.downloads,
    }


def download_analysis(gate: Gate, analysis: Analysis, extension: str) -> tuple[str | bytes, str, str]:
    """The file's content, name and type, as `core.downloads.download` takes them."""
    download = downloads_of(KINDS[analysis.kind]).get(extension)
    if download is None:
        raise NotFound
    audit(gate, "analysis.exported", analysis.hospital_id, analysis=analysis.pk)
    content = download.write(
        analysis, KINDS[analysis.kind].patterns(analysis) if download.lists_patterns else []
    )
    return content, f"{analysis.kind}-{analysis.pk}.{extension}", download.content_type
