"""Which tool a file is from, by what it holds."""

import re
from pathlib import Path
from typing import Any

from annoshift.core.domain import Notes
from annoshift.read.annotations.exports import coco, cvat, label_studio, prodigy
from annoshift.read.annotations.exports.table import as_table
from annoshift.read.tables.grid import RawTable
from annoshift.read.tables.typed import undamaged

CVAT = re.compile(rb"[\xef\xbb\xbf\xfe\xff]*\s*(<[?!][^<]*(<!ENTITY[^<]*)*)*<annotations[\s>]")

_JSON = (
    ("COCO", coco.is_coco, coco.entries),
    ("Label Studio", label_studio.is_label_studio, label_studio.entries),
    ("Prodigy", prodigy.is_prodigy, prodigy.entries),
)


def from_json(path: Path, document: Any) -> RawTable | None:
    """None if it is no tool's export."""
    for tool, recognises, entries in _JSON:
        if recognises(document):
            notes: Notes = []
            with undamaged(path, tool):
                return as_table(path, entries(path, document, notes), notes)
    return None


def from_cvat(path: Path, data: bytes) -> RawTable:
    with undamaged(path, "CVAT"):
        return as_table(path, cvat.entries(path, data), [])
