"""A folder of images, in sub-folders named for their labels, as a table."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from annoshift.core.settings import Settings
from annoshift.read.images import masks
from annoshift.read.images.names import grade_named, split_named
from annoshift.read.images.paths import absolute, is_image, unwrapped, walk
from annoshift.read.infer.labels import MOST_GRADES
from annoshift.read.tables.grid import RawTable
from annoshift.util.errors import InputError
from annoshift.util.private import private
from annoshift.util.words import count, listing, printable, quote

_LAYOUT = (
    "Put the images in sub-folders named for their labels, such as 0 and 1, or give a manifest: a table with "
    "a path column and the labels."
)


def read_folder(folder: Path, settings: Settings) -> tuple[RawTable, dict[str, pd.Series]]:
    """A row for each image, and its `label`, `path` and `name`. With --domain, top folders are domains."""
    root = absolute(folder)
    found = {file: is_image(file) for file in sorted(walk(root))}
    files = [file for file, image in found.items() if image]
    outlines = masks.beside_their_images(files)
    files = [file for file in files if file not in outlines]
    if not files:
        raise InputError(f"{folder} is a folder with no PNG, JPEG, TIFF, DICOM or NIfTI images. {_LAYOUT}")
    rows, unlabelled = [], []
    for domain, (home, own) in _domains(root, files, bool(settings.domain)).items():
        for file in own:
            folders = file.parts[len(home.parts) : -1]
            folders = folders[1:] if folders and split_named(folders[0]) else folders
            name = printable("/".join(file.parts[len(root.parts) :]))
            if folders and (domain or not settings.domain):
                rows.append((domain, printable(folders[0]), str(file), name, folders[-1]))
            else:
                unlabelled.append(name)
    if not rows:
        raise InputError(f"{folder} has images, such as {quote(unlabelled[0])}, but no labels. {_LAYOUT}")
    frame = pd.DataFrame(rows, columns=["domain", "label", "path", "name", "parent"], dtype=object)
    _check_labels(folder, frame, settings)
    strays = [printable(str(file.relative_to(root))) for file, image in found.items() if not image]
    notes = [
        skipped(f"{count(len(names), noun)} in {folder}{why}", names, settings)
        for names, noun, why in (
            (strays, "stray file", ""),
            (
                sorted(printable(file.name) for file in outlines),
                "mask",
                " (to compare masks, list them in a manifest, for --masks)",
            ),
            (unlabelled, "image", ", outside the labels' folders"),
        )
        if names
    ]
    columns = frame[["domain"]].set_axis([settings.domain], axis=1) if settings.domain else frame[[]]
    return RawTable(str(folder), columns, notes=[*notes]), {
        role: frame[role] for role in ("label", "path", "name")
    }


def skipped(what: str, names: Sequence[str], settings: Settings) -> str:
    """A warning that files were passed over, which names the first few on the terminal."""
    return private(f"Skipped {what}.", f"Skipped {what}: {listing(names, 3)}.", shown=settings.show_patients)


def _domains(root: Path, files: list[Path], several: bool) -> dict[str, tuple[Path, list[Path]]]:
    """Each domain's images, and the folder in which its labels' folders lie."""
    root = unwrapped(root, files)
    if not several:
        return {"": (root, files)}
    tops: dict[Path, list[Path]] = {}
    for file in files:
        tops.setdefault(root if file.parent == root else root / file.parts[len(root.parts)], []).append(file)
    return {"" if top == root else printable(top.name): (top, own) for top, own in tops.items()}


def _check_labels(folder: Path, frame: pd.DataFrame, settings: Settings) -> None:
    """Folders of patients or batches are often numbered, and would pass for grades."""
    masks.check_folders(folder, list(frame["label"].unique()))
    if settings.label_kind or settings.order or settings.positive:
        return
    labels, parents = frame["label"].unique(), frame["parent"].unique()
    if len(labels) > MOST_GRADES:
        raise InputError(
            f"{folder} has {len(labels):,} sub-folders, such as {listing(labels[:3])}, which seem too many "
            f"to be labels. {_LAYOUT} If they are labels, say of which kind with --label-kind."
        )
    graded = len(parents) <= MOST_GRADES and all(grade_named(parent) is not None for parent in parents)
    if graded and (frame["label"] != frame["parent"]).all() and not all(map(str.isdigit, labels)):
        raise InputError(
            f"In {folder}, the labels could be the outer folders ({listing(labels, 4)}) or the inner ones "
            f"({listing(parents, 4)}). For the outer, say of which kind with --label-kind; for the inner, "
            "give a manifest: a table with a path column and the labels."
        )
