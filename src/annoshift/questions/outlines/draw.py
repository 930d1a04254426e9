"""Cases of both sites for one reader to outline: their images under codes, a sheet, and the draw's record."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from annoshift.questions.outlines.prose import of_worksheet
from annoshift.questions.outlines.records import OutlineResults
from annoshift.questions.reread.design import Design, random_keys
from annoshift.questions.reread.draws import CODE_COLUMN, Draw, Drawn, Frame, beside, digest
from annoshift.questions.reread.equating.measure import shares_of
from annoshift.read.annotations.outline import naming
from annoshift.read.images import dicom, nifti
from annoshift.read.images.files import decode
from annoshift.read.images.paths import images_in
from annoshift.read.images.pixels import opened
from annoshift.report import spreadsheets
from annoshift.util.errors import InputError
from annoshift.util.words import count, listing, printable

MASK, CORNERS = "mask", ("x_min", "y_min", "x_max", "y_max")  # the sheet's columns

_LEAST_SHARE = 0.3  # of a draw, for the cases with an outline and for those without, if there are so many
_MOST_CASES = 2000


def draw_and_store(
    result: OutlineResults, path: Path, budget: int, *, same_reader: bool
) -> tuple[pd.DataFrame, list[Path], list[str], str]:
    """The sheet, the files written, warnings, and what to say."""
    names, cases = list(result.drawn), result.cases
    if cases is None or result.origin is None:
        raise InputError(
            "These outlines are of shared images, which measure the gap. A re-read has nothing to add."
        )
    if len(names) > 2:
        raise InputError(f"Outlines are re-read for two domains at a time. Give two of {listing(names)}.")
    if budget > _MOST_CASES:
        raise InputError(
            f"--cases is {budget:,}, and the limit for outlines is {_MOST_CASES:,}. Draw in batches."
        )
    settings = result.origin.settings
    same_reader = same_reader or settings.same_reader
    record = draw(cases, names[same_reader:], budget, settings.seed, result.batches + 1)
    settings.progress("Copying the images")
    sheet, files, warnings = store(path, record, cases, boxes=result.boxes, volumes=result.volumes)
    if len(record.cases) < budget:
        warnings.append(
            f"There are only {count(len(record.cases), 'case')} to draw, so the sheet has them all."
        )
    drawn = [sum(record.sites[case.site].name == name for case in record.cases) for name in names]
    return sheet, files, warnings, of_worksheet(result, drawn, files, same_reader)


def check_of(case: Any) -> str:
    """Changes if the case's outline does."""
    return digest([case.case, f"{case.size:.6g}"])


def draw(cases: pd.DataFrame, names: Sequence[str], budget: int, seed: int, batch: int) -> Draw:
    """A random sample of each site's unread cases, among those with an outline and among those without."""
    sites = [cases[(cases["name"] == name) & cases["image"].notna()] for name in names]
    read, left = ([int((own["read"] == state).sum()) for own in sites] for state in (True, False))
    if not any(left):
        raise InputError("Every case has been re-read, so none is left to draw.")
    frames, drawn = list[Frame](), list[tuple[float, Drawn]]()
    for name, site, number in zip(names, sites, shares_of(budget, read, left), strict=True):
        if not number:
            continue
        free = site[~site["read"]]
        strata = free["found"].to_numpy(np.intp)
        sizes = np.bincount(strata, minlength=2)
        outlined = round(number * np.clip(strata.mean(), _LEAST_SHARE, 1 - _LEAST_SHARE))
        outlined = int(np.clip(outlined, number - sizes[0], sizes[1]))
        plan = Design(strata, sizes, np.array([number - outlined, outlined]))
        for row in plan.pick(random_keys(free["case"], seed + len(site) - len(free))):
            case, stratum = next(free[row : row + 1].itertuples()), int(strata[row])
            chance = float(plan.drawn[stratum] / sizes[stratum])
            key = random_keys([f"{name}\n{case.case}"], seed, "deal")[0]
            drawn.append((key, Drawn(str(case.case), len(frames), stratum, chance, check_of(case))))
        whole, after = digest(sorted(map(check_of, site.itertuples()))), sorted(site["case"][site["read"]])
        frames.append(Frame(name, True, (len(site),), (whole,), tuple(sizes.tolist()), tuple(after)))
    return Draw(batch, tuple(frames), tuple(own for _, own in sorted(drawn, key=lambda own: own[0]))).tagged()


def store(
    path: Path, record: Draw, cases: pd.DataFrame, *, boxes: bool, volumes: bool
) -> tuple[pd.DataFrame, list[Path], list[str]]:
    """Write the coded images, the sheet and the record. Returns the sheet, the files and any warning."""
    images, masks = (path.with_name(f"{path.stem}-{kind}") for kind in ("images", "masks"))
    folders = [images] if boxes else [images, masks]
    for taken in (path, beside(path), *folders):
        spreadsheets.check_free(taken)
    image_of = cases.set_index(["name", "case"])["image"]
    originals = [image_of[record.sites[case.site].name, case.case] for case in record.cases]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
            Path(scratch, images.name).mkdir(0o700)
            places = (Path(scratch, images.name, code) for code in record.codes)
            copies = list(map(_blind_copy, originals, places))
            Path(scratch, images.name).rename(images)
        for folder in folders[1:]:
            folder.mkdir(0o700)
    except OSError as error:
        raise spreadsheets.unwritable(images, error) from None
    sheet = pd.DataFrame({CODE_COLUMN: record.codes, "path": [f"{images.name}/{own.name}" for own in copies]})
    for_reader = [f"{masks.name}/{code}{'.nii.gz' if volumes else '.png'}" for code in record.codes]
    sheet = sheet.assign(**(dict.fromkeys(CORNERS) if boxes else {MASK: for_reader}))
    spreadsheets.write(beside(path), record.text())
    spreadsheets.write(path, sheet)
    whole = sum(own.suffix != ".png" for own in copies)
    warning = (
        f"{count(whole, 'image')} had to be copied whole, and their headers may name a site or a patient. "
        "Remove those before the reader sees them, and keep the geometry."
    )
    return sheet, [path, *folders, beside(path)], [warning] * bool(whole)


def _blind_copy(original: str, place: Path) -> Path:
    """A plain picture becomes a PNG with no metadata. A medical file needs its header to be outlined."""
    from PIL import Image

    if Path(original).is_dir():
        place.mkdir()
        for number, file in enumerate(images_in(Path(original)), 1):
            shutil.copyfile(file, place / f"{number:04}{file.suffix if file.suffix[1:].isalpha() else ''}")
        return place
    with naming(printable(original)):
        with opened(original) as stream:
            is_dicom = dicom.is_dicom(stream)
        first, *others = [None] if is_dicom or nifti.is_nifti(original) else decode(original, colour=True)
    if first is None or others:
        suffix = (
            ".dcm" if is_dicom else ".nii.gz" if original.lower().endswith(".gz") else Path(original).suffix
        )
        return Path(shutil.copyfile(original, place.with_name(place.name + suffix)))
    deep = first.values.dtype == np.uint16 and first.values.ndim == 2 and not first.negative
    picture = Image.fromarray(first.values) if deep else first.image()
    picture.save(copy := place.with_name(f"{place.name}.png"))
    return copy
