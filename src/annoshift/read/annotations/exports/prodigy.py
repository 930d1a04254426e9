"""Prodigy's JSON Lines, as `db-out` writes them. Positions are pixels."""

from __future__ import annotations

import re
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from annoshift.core.domain import Notes
from annoshift.read.annotations.exports.table import Entry, left_out, scalars
from annoshift.read.annotations.shapes import NOTHING, Box, Shape, filled

_ANSWERS = {"accept": "yes", "reject": "no", "ignore": ""}
_ITS_KEYS = {"_input_hash", "_task_hash", "_view_id", "_annotator_id", "_session_id", "spans", "accept"}
_SUGGESTING = {"classification", "ner", "spans", "pos", "dep", "image", "text", "html"}  # views for yes or no
_UNNAMED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")  # a session that is only the server's start
_NO_FIELDS = ("image", "path", "file", "label", "answer", "width", "height")


def is_prodigy(document: Any) -> bool:
    return (
        isinstance(document, list)
        and all(isinstance(own, dict) and str(own.get("answer")) in _ANSWERS for own in document)
        and any(not _ITS_KEYS.isdisjoint(own) for own in document)
    )


def entries(path: Path, document: Any, notes: Notes) -> list[Entry]:
    """To a question of yes or no, `reject` says no. Where raters draw or choose, it discards the case."""
    own_work = any({"spans", "accept", "options"} & own.keys() for own in document)
    found: dict[tuple[Any, ...], Entry] = {}
    lost = Counter[tuple[str, str]]()
    for number, task in enumerate(document, 1):
        yes_or_no = task["_view_id"] in _SUGGESTING if "_view_id" in task else not own_work
        if task["answer"] == "ignore" or (task["answer"] == "reject" and not yes_or_no):
            lost["answer", "that ignored or rejected the case"] += 1
            continue
        entry, question = _entry(task, number), str(task.get("label") or "label")
        # A suggested span is a question of its own. Those about a whole case share its row.
        key = entry.case, entry.image, _session(task), str(task.get("spans") or "") if yes_or_no else None
        earlier = found.get(key)
        if yes_or_no:
            entry.answers = {**(earlier.answers if earlier else {}), question: _ANSWERS[task["answer"]]}
        else:
            _add_work(entry, task)
        again = earlier is not None and (not yes_or_no or question in earlier.answers)
        lost["answer", "that the same annotator gave again later"] += again
        found[key] = entry
    _list_accepted(list(found.values()))
    notes += left_out(path, lost)
    return list(found.values())


def _list_accepted(found: list[Entry]) -> None:
    """With questions about several classes, `label` lists the accepted ones, if that tells of all the others.

    It does where every question was put, or where the classes exclude each other.
    """
    questions = {question for entry in found for question in entry.answers}
    if len(questions) < 2:
        return
    accepted = [[name for name, said in entry.answers.items() if said == "yes"] for entry in found]
    exclusive = max(map(len, accepted)) <= 1
    for entry, own in zip(found, accepted, strict=True):
        entry.records = {name: value for name, value in entry.records.items() if name != "answer"}
        if entry.answers.keys() == questions:
            entry.answers["label"] = "|".join(sorted(own)) or NOTHING
        elif exclusive and own:
            entry.answers["label"] = own[0]


def _session(task: Any) -> Any:
    return task.get("_annotator_id") or task.get("_session_id")


def _entry(task: Any, number: int) -> Entry:
    meta = task.get("meta") or {}
    names = (task.get("path"), task.get("image"), meta.get("file"))
    image = next((own for own in names if isinstance(own, str) and not own.startswith("data:")), "")
    rater = _session(task)
    date = datetime.fromtimestamp(task["_timestamp"], UTC).isoformat() if task.get("_timestamp") else None
    given = scalars({**meta, **task}, *_NO_FIELDS)
    records = {name: value for name, value in given.items() if name.startswith("_") or name == "score"}
    return Entry(
        task.get("_input_hash") or image or task.get("text") or number,
        image.partition("?")[0] if "://" in image else image,
        None if _UNNAMED.fullmatch(str(rater)) else rater,
        date,
        (int(task["height"]), int(task["width"])) if task.get("height") and task.get("width") else None,
        fields={name: value for name, value in given.items() if name not in records},
        records={"answer": task["answer"], **records},
    )


def _add_work(entry: Entry, task: Any) -> None:
    if "accept" in task or "options" in task:
        # An option's id is what Prodigy trains on, unless that is only its number.
        texts = {
            own["id"]: own.get("text") for own in task.get("options") or () if isinstance(own["id"], int)
        }
        several = (task.get("config") or {}).get("choice_style") == "multiple"
        ticked = [str(texts.get(own) or own) for own in task.get("accept") or ()]
        entry.chosen["accept"] = ticked or [NOTHING] * several
    else:
        entry.marked["spans"] = []
    for span in task.get("spans") or ():
        classes = (str(span["label"]),) if "label" in span else ()
        if "points" in span or "x" in span:
            entry.add(_shape(span, classes), "spans")
        else:
            entry.marked.setdefault("spans", []).extend(classes)


def _shape(span: Any, classes: tuple[str, ...]) -> Shape:
    points = np.array(span.get("points") or [], float)
    if not len(points):
        points = np.array(
            [[span["x"], span["y"]], [span["x"] + span["width"], span["y"] + span["height"]]], float
        )
    elif span.get("type", "rect" if "width" in span else "polygon") != "rect":
        return Shape(classes, region=partial(filled, [points]))
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return Shape(classes, Box(left, top, right, bottom))
