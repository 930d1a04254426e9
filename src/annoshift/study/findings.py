"""A diagnosis beside what was induced and what the thesis's rule would say: as stored, and in words."""

from collections.abc import Mapping
from typing import Any

from annoshift.core.result import Result
from annoshift.questions.diagnose.json import of_two
from annoshift.questions.diagnose.metrics import diagnosis_metrics, diagnosis_tags
from annoshift.report.json import plain
from annoshift.study import layout
from annoshift.study.records import rounded
from annoshift.tracking import Run

_VERDICT_TAGS: tuple[str, ...] = ("verdict", "induced", "annotation", "net_direction_reverses")
_VERDICT_TAGS += ("harmonised_verdict", "harmonised_induced", "scanner")
_VERDICT_TAGS += ("remedy", "remedy_beats_a_alone", "remedy_beats_pooling", "best_recipe")
_REMEDIES = {  # the recipe that each verdict's advice comes to. After any other verdict, B is left out
    "no_shift": "pooled",
    "prevalence": "weighted",
    "annotation": "aligned",
    "prevalence_and_annotation": "aligned",
}
_KEY = """\
- Labelling gap: B's positive rate minus what A's graders would give B's cases, in points (model's bounds).
- Reverses: does net direction reverse between the domains? The thesis reads yes as annotation shift.
  It depends on the decision threshold: a condition's prediction is positive from a probability of {:g}."""
_REMEDY_KEY = """
- Remedy: the way to train on both domains that the verdict advises, after any correction of the images.
  Its change is that of the Brier score on A, against A alone, with a 95% interval. Under 0 is better.
  Pooling is training on both as they are, and best is the recipe that `annoshift pool` chooses.
  A and B have different subjects in this comparison."""
_SHARED = """
- A and B share their images, as in the thesis, so a condition that changes nothing has a gap of exactly 0."""


def finding(
    result: Result, induced: tuple[str, ...], true_gap: float, settings: dict[str, Any]
) -> dict[str, Any]:
    """The truth joins the result only here, after the verdict is made."""
    return {
        **dict(zip(("induced", "harmonised_induced"), induced, strict=False)),
        "net_direction_reverses": "unknown",
        **diagnosis_tags(result),
        "settings": settings,
        "metrics": {**diagnosis_metrics(result), "true_gap": true_gap},
        "diagnosis": plain(of_two(result)),
    }


def remedy(verdict: str, tried: Run) -> dict[str, Any]:
    """Whether the recipe that a verdict advises does help, by the run of the stage `pool`."""
    if not tried.children:
        return {"remedy_not_tried": tried.tags["not_tried"]}
    scores = {run.params["recipe"]: run.metrics for run in tried.children}
    advised = _REMEDIES.get(verdict, "a_only")

    def beats(rival: str) -> str:
        """Both intervals are against A alone. Between two other recipes, this rule is a cautious one."""
        own, other = scores[advised], scores[rival]
        if own["difference_high"] < other["difference_low"]:
            return "yes"
        if other["difference_high"] < own["difference_low"]:
            return "no, worse"
        return "the same" if own == other else "can't tell"

    answers = {"remedy_beats_a_alone": beats("a_only"), "remedy_beats_pooling": beats("pooled")}
    return {"remedy": advised, **answers, "best_recipe": tried.tags["best"], "recipes": scores}


def finding_run(name: str, found: Mapping[str, Any], tags: Mapping[str, str], note: str = "") -> Run:
    said = tags_of(found) | {"mlflow.note.content": " ".join(found["diagnosis"]["answer"]) + note}
    return Run(name, found["settings"], rounded(found["metrics"], 4), {**tags, **said})


def tags_of(found: Mapping[str, Any]) -> dict[str, str]:
    return {key: found[key] for key in _VERDICT_TAGS if key in found}


def verdicts(study: Mapping[str, Any]) -> str:
    """The tables and their key. It reads as well in a terminal as in Markdown."""
    conditions = study["conditions"]
    tables = [_verdicts("condition", conditions), _scanners(conditions), _remedies(conditions)]
    tables += [_verdicts("synthetic scenario", study["synthetic"])]
    key = _KEY.format(study["threshold"]) + ("" if study["disjoint"] else _SHARED)
    return "\n\n".join([*filter(None, tables), key + _REMEDY_KEY])


def as_induced(found: Mapping[str, Any]) -> bool:
    """The verdict, and after a correction the repeated one too."""
    repeated = found.get("harmonised_verdict") if "harmonised_induced" in found else None
    return (found["verdict"], repeated) == (found["induced"], found.get("harmonised_induced"))


def document(title: str, study: Mapping[str, Any], reports: Mapping[str, str]) -> str:
    sections = [f"# Study: {title}", verdicts(study), "![Signatures](figures/signature.png)"]
    for name, report in reports.items():
        sections += [f"## {name}", f"```text\n{report.strip()}\n```"]
        sections += [f"![{caption}](figures/{file.name})" for caption, file in layout.figures(name).items()]
    return "\n\n".join(sections) + "\n"


def _verdicts(heading: str, findings: Mapping[str, Any]) -> str:
    rows = []
    for name, found in findings.items():
        metrics = found["metrics"]
        gap = "not identifiable"
        if "gap_low" in metrics:
            gap = f"{_points(metrics['gap_low'])} to {_points(metrics['gap_high'])}"
        match = "yes" if as_induced(found) else f"no: {found['induced']}"
        if found["verdict"] == found["induced"] and not as_induced(found):
            match = "only in part"
        truth = _points(metrics["true_gap"])
        rows.append([name, found["verdict"], match, gap, truth, found["net_direction_reverses"]])
    return _table([heading, "verdict", "as induced?", "labelling gap", "true gap", "reverses"], rows)


def _scanners(findings: Mapping[str, Any]) -> str:
    rows = []
    for name, found in findings.items():
        if "scanner" not in found:
            continue
        metrics, settings = found["metrics"], found["settings"]
        sizes = [f"{metrics[f'scanner_{key}']:.2f} ({settings[key]:g})" for key in ("blur", "contrast")]
        keys = ("domain_auroc", "harmonised_domain_auroc")
        areas = [f"{metrics[key]:.2f}" for key in keys if key in metrics]
        then = found.get("harmonised_verdict", f"not valid: {found['scanner']}")
        rows.append([name, *sizes, " to ".join(areas), then])
    return _table(["correction", "blur (true)", "contrast (true)", "domain AUROC", "verdict after it"], rows)


def _remedies(findings: Mapping[str, Any]) -> str:
    rows = []
    for name, found in findings.items():
        if "remedy" not in found:
            rows.append([name, "not tried", *"----"])
            continue
        own, alone = found["recipes"][found["remedy"]], found["recipes"]["a_only"]["loss"] or 1
        change, low, high = (_points(own[f"difference{end}"] / alone) for end in ("", "_low", "_high"))
        answers = [found[key] for key in ("remedy_beats_a_alone", "remedy_beats_pooling", "best_recipe")]
        rows.append([name, found["remedy"], f"{change} ({low} to {high})", *answers])
    header = ["training for A", "remedy", "change, in %", "beats A alone?", "beats pooling?", "best"]
    return _table(header, rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows] if rows else []
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _points(rate: float) -> str:
    points = round(100 * rate, 1)
    return f"{points:+.1f}" if points else "0.0"
