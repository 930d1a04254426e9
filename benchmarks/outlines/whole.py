"""Runs from files to an answer: on shared images, with re-reads, and for misses between sites."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import annoshift
from annoshift.core.settings import Settings
from annoshift.questions.outlines.run import compare_domains
from benchmarks.outlines.data import manifest, rows_of, split
from benchmarks.verdicts.store import Record

# A's rater, B's, and the collections.
PAIRED = {
    "BU-BIL: Expert 2 against 1": ("Expert1", "Expert2", ""),
    "BU-BIL: Person 5 against 1, phase contrast": ("Person1_Amira", "Person5_Amira", "phase"),
    "BU-BIL: Person 5 against 1, all": ("Person1_Amira", "Person5_Amira", ""),
}
# A's rater, B's, the second reader, and whether B's small cells are dropped.
REREADS = {
    "Expert 2 at both, small cells dropped; Expert 3 reads": ("Expert2", "Expert2", "Expert3", True),
    "Expert 2 at both, small cells dropped; a crowd slot reads": ("Expert2", "Expert2", "crowd1", True),
    "Expert 2 against 3; Expert 1 reads": ("Expert3", "Expert2", "Expert1", False),
    "Expert 2 against 3; a crowd slot reads": ("Expert3", "Expert2", "crowd1", False),
}
_APART = 120  # pixels, which no nodule is wider than
_FORMATS = (
    "png",
    "nifti from itk",
    "coco polygons",
    "coco packed",
    "label studio brush",
    "cvat masks",
    "prodigy",
)


def paired(data: Path) -> Iterator[tuple[str, annoshift.Outlines]]:
    cells = manifest(data, "bubil")
    for name, (a, b, sites) in PAIRED.items():
        own = cells[cells["rater"].isin([a, b]) & cells["site"].str.contains(sites)]
        yield name, annoshift.diagnose(own, domain="rater", masks="mask", paired=True)
    for unit, group in (("patient", "patient"), ("eye", "case")):
        result = annoshift.diagnose(manifest(data, "chase"), domain="rater", masks="mask", group=group)
        yield f"CHASE: the two observers, by {unit}", result


def formats(data: Path) -> dict[str, str]:
    """The JSON of two experts' masks of 40 cells, saved in each way, without what reading them noted."""
    from tests.read.annotations.formats import WAYS

    masks = {
        rater: {
            own.case: np.asarray(Image.open(own.mask)) > 0
            for own in rows_of(data, "fluorescent cells", rater)[:40].itertuples()
        }
        for rater in ("Expert1", "Expert2")
    }
    found = {}
    for name in _FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            files, keywords = WAYS[name](Path(folder), masks)
            keywords = {"masks": "segmentation", "rater": "rater" if len(files) == 1 else None} | keywords
            result = annoshift.raters(files, **keywords).to_dict()
        drawn = [(own["size"], own["dice"], own["distance"]) for own in result["drawn"].values()]
        found[name] = json.dumps([result["outlines"], drawn], sort_keys=True)
    return found


@cache
def _nodules(data: Path) -> pd.DataFrame:
    """A scan's nodules lie in different slices, so here they are laid side by side in one image."""
    table = pd.read_csv(data / "outlines/lidc/manifest.csv.gz")
    points = [np.array([point.split(",") for point in own.split()], int) for own in table["polygon"]]
    corners = pd.DataFrame([own.min(axis=0) for own in points]).groupby(table["nodule"]).transform("min")
    corners[0] -= _APART * table.groupby("scan")["nodule"].rank("dense").astype(int)
    moved = (own - corner for own, corner in zip(points, corners.to_numpy(), strict=True))
    return table.assign(polygon=[json.dumps([own.tolist()]) for own in moved])


def shuffled(data: Path, readers: int, seed: int, number: int) -> Record:
    """60 of LIDC's scans. A nodule's outlines go to four readers at random, and the rest have missed it."""
    rng, table = np.random.default_rng([seed, number]), _nodules(data)
    table = table[table["scan"].isin(rng.choice(table["scan"].unique(), 60, replace=False))]
    table = table[table.groupby("nodule").cumcount() < 4]
    slots = table.groupby("nodule")["scan"].transform(lambda own: rng.permutation(4)[: len(own)])
    scans = table.drop_duplicates("scan")[["scan", "pixel_mm"]].merge(
        pd.DataFrame({"slot": range(4)}), "cross"
    )
    rows = scans.merge(table[["scan", "polygon"]].assign(slot=slots), "left").fillna({"polygon": "[]"})
    rows, flags = rows[rows["slot"] < readers], {"masks": "polygon", "id": "scan"}
    if readers == 2:
        result = annoshift.diagnose(rows, domain="slot", paired=True, **flags)
    else:
        result = annoshift.raters(rows, rater="slot", **flags)
    return {"claimed": bool(result.flagged)}


def reread(data: Path, name: str, seed: int, number: int) -> Record:
    """Disjoint halves of the fluorescent cells, of which a real reader outlines 60. The model isn't asked."""
    rng, (*raters, drop) = np.random.default_rng([seed, number]), REREADS[name]
    a, b, reader = (rows_of(data, "fluorescent cells", rater) for rater in raters)
    by_a, by_b = (
        np.log(manifest(data, "bubil").set_index("mask").loc[own["mask"], "area_px_in_crop"].to_numpy())
        for own in (a, b)
    )
    of_a, of_b = split(by_b, rng, len(a), drop=drop)
    sites, truth = {"A": a.iloc[of_a], "B": b.iloc[of_b]}, (by_b - by_a)[of_b].mean()
    with tempfile.TemporaryDirectory() as folder:
        before = compare_domains(sites, None, Settings(masks="mask", id="case", seed=number), modelled=False)
        sheet = annoshift.reread(before, Path(folder, "sheet.csv"), cases=60)
        for case, name in zip(
            json.loads(sheet.files[-1].read_text())["cases"], sheet.table["mask"], strict=True
        ):
            shutil.copyfile(reader.loc[case["case"], "mask"], Path(folder, name))
        settings = Settings(masks="mask", id="case", reread=sheet.files[0])
        size = compare_domains(sites, None, settings, modelled=False).outlines["size"]
    alone, (low, high) = size.reread.against_reader, size.bounds
    return {
        "truth": float(truth),
        "gap": size.reread.gap.value,
        "width": high - low,
        "claimed": size.annotation.status == "detected",
        "held": bool(low <= truth <= high),
        "alone_claimed": not alone.low <= 0 <= alone.high,
    }


@cache
def _corners(data: Path, folder: Path) -> pd.DataFrame:
    """A corner of each polyp image, with whatever part of its mask lies there: often none."""
    folder.mkdir(parents=True, exist_ok=True)
    Image.new("L", (96, 96)).save(folder / "empty.png")
    rows = []
    for number, own in enumerate(rows_of(data, "polyps").itertuples()):
        left, top = 128 * (number % 2), 128 * (number // 2 % 2)
        image, mask = (
            Image.open(path).crop((left, top, left + 96, top + 96)) for path in (own.image, own.mask)
        )
        image.save(folder / f"{own.case}.png")
        mask.save(folder / f"{own.case}_mask.png")
        rows.append((f"{folder}/{own.case}.png", f"{folder}/{own.case}_mask.png", np.count_nonzero(mask)))
    return pd.DataFrame(rows, columns=["image", "mask", "area"])


def misses(data: Path, folder: Path, planted: bool, seed: int, number: int) -> Record:
    """Between sites. Either B misses the smaller half of the polyps, or it sees fewer images without one."""
    rng, table = np.random.default_rng([seed, number]), _corners(data, folder.absolute())
    a, b = (table.iloc[rows] for rows in split(table["area"].to_numpy(), rng, len(table), drop=False))
    lost = planted & b["area"].between(1, table["area"][table["area"] > 0].median())
    b = b.assign(mask=b["mask"].mask(lost, str(folder.absolute() / "empty.png")))
    b = b if planted else b[(b["area"] > 0) | (rng.random(len(b)) < 0.4)]
    flags = {"masks": "mask", "cache": folder / "cache", "harmonise": False}
    result = annoshift.diagnose(a, b, **flags, seed=number)
    found, truth = result.outlines["found"], -float(lost.mean())
    raw = found.evidence.labels.difference
    return {
        "truth": truth,
        "claimed": found.annotation.kind == "lower" if planted else bool(result.flagged),
        "held": found.bounds and bool(found.bounds.low <= truth <= found.bounds.high),
        "raw_claimed": not raw.low <= 0 <= raw.high,
    }
