"""Results as text for a terminal, JSON and CSV."""

import csv
import io
import json
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from dsr_ros.evaluation.results import METRICS, Study, Table
from dsr_ros.evaluation.verdict import Verdict

_WIDTH = 100  # characters


def as_text(studies: Sequence[Study], verdict: Verdict | None = None) -> str:
    blocks = []
    if verdict:
        lines = [textwrap.fill(f"Verdict: {verdict.headline}", _WIDTH)]
        for detail in verdict.details:
            lines += textwrap.wrap(detail, _WIDTH, initial_indent="- ", subsequent_indent="  ")
        blocks.append("\n".join(lines))
    for study in studies:
        blocks.append(f"{study.title}\n{textwrap.fill(study.note, _WIDTH)}")
        blocks += map(_aligned, study.tables())
    return "\n\n".join(blocks)


def as_json(studies: Sequence[Study], facts: dict[str, str], verdict: Verdict | None) -> str:
    """Each study's summary, and its scores frame by frame. A score that is not defined is null."""
    document = {
        study.name: {
            "note": study.note,
            "unit": study.unit,
            "summary": [
                {"input": kind, "method": method, **_defined(scores)}
                for (kind, method), scores in study.summary().items()
            ],
            "frames": [
                {"input": kind, "method": method, "frame": entry.frame, **_defined(entry.scores)}
                for (kind, method), run in study.entries.items()
                for entry in run
            ],
        }
        for study in studies
    }
    opening = None
    if verdict:
        words = {"headline": verdict.headline, "details": verdict.details}
        opening = {"outcome": verdict.outcome, **words, **_defined(verdict.figures)}
    return json.dumps({"verdict": opening, **facts, "studies": document}, indent=1) + "\n"


def as_csv(studies: Sequence[Study]) -> str:
    """A row for each frame, input and method, after the summary's rows, whose frame is empty."""
    metrics = [key for key in METRICS if any(key in study.metrics for study in studies)]
    rows = [(s, *row, "", scores) for s in studies for row, scores in s.summary().items()]
    for study in studies:
        for row, run in study.entries.items():
            rows += [(study, *row, entry.frame, entry.scores) for entry in run]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["study", "unit", "input", "method", "frame", *metrics])
    for study, *names, scores in rows:
        numbers = map(_defined(scores).get, metrics)
        writer.writerow([study.name, study.unit, *map(_inert, names), *numbers])
    return text.getvalue()


def _defined(value: Any) -> Any:
    """None in place of each number that is not finite."""
    if isinstance(value, dict):
        return {key: _defined(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _inert(cell: str) -> str:
    """A cell that no spreadsheet takes for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _aligned(table: Table) -> str:
    rows = [
        [cell if cell.isprintable() else ascii(cell) for cell in row]
        for row in (table.header, *table.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if i < table.labels else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    return "\n".join([table.caption, *lines]).strip()
