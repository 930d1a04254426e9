"""The study's verdicts in words, for the terminal and for summary.md."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from annoshift.study import layout
from annoshift.study.params import Params

_THESIS_READING = {"yes": "yes: annotation", "no": "no", "unknown": "unknown"}


def source_name(params: Params) -> str:
    """The source, in characters that suit a run, a registered model and a folder."""
    path = Path(params.source.images)
    return re.sub(r"[^A-Za-z0-9]+", "-", path.resolve().stem).strip("-")[:40] or "images"


def title(params: Params) -> str:
    """Such as `knees, fine-tuned, disjoint subjects`."""
    drawn, share = Path(params.source.images) == layout.PHANTOMS, params.split.positive_share
    parts = {
        "synthetic phantoms" if drawn else source_name(params): True,
        "fine-tuned" if params.model == "finetune" else "frozen network": True,
        "disjoint subjects": params.split.disjoint,
        f"{share or 0:.0%} positives": share is not None,
    }
    return ", ".join(part for part, applies in parts.items() if applies)


def verdicts(study: Mapping[str, Any]) -> str:
    """Both tables and their key. It reads as well in a terminal as in Markdown."""
    return "\n\n".join(
        [
            _table("condition", study["conditions"]),
            _table("synthetic scenario", study["synthetic"]),
            "Gap: B's positive rate minus what A's graders would give B's cases, in points (95% interval).\n"
            "Net direction reverses: the thesis's own sign of annotation shift. It depends on the decision\n"
            f"threshold: a prediction is positive from a probability of {study['threshold']:g}.",
        ]
    )


def document(params: Params, study: Mapping[str, Any], reports: Mapping[str, str]) -> str:
    sections = [f"# Study: {title(params)}", verdicts(study), "![Signatures](figures/signature.png)"]
    for name, report in reports.items():
        sections += [
            f"## {name}",
            f"```text\n{report.strip()}\n```",
            f"![Its path](figures/flowchart_{name}.png)",
        ]
    return "\n\n".join(sections) + "\n"


def _table(heading: str, findings: Mapping[str, Any]) -> str:
    rows = [[heading, "verdict", "as induced?", "labelling gap", "net direction reverses"]]
    for name, found in findings.items():
        metrics = found["metrics"]
        gap = "not identifiable"
        if "gap_low" in metrics:
            gap = f"{100 * metrics['gap_low']:+.1f} to {100 * metrics['gap_high']:+.1f}"
        match = "yes" if found["verdict"] == found["induced"] else f"no: {found['induced']}"
        rows.append([name, found["verdict"], match, gap, _THESIS_READING[found["net_direction_reverses"]]])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
