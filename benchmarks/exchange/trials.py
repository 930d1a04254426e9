"""The same comparison by rows and by summaries."""

import time
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import annoshift
from annoshift import Diagnosis, InputError
from benchmarks.rereads.trial import interval
from benchmarks.rereads.worlds import World
from benchmarks.sites.pairs import Design, Pair
from benchmarks.sites.trial import judged
from benchmarks.verdicts.store import Record

INPUTS = 20
_REFUSED = {"given": False}


def of_sites(pairs: list[Pair], design: Design, seed: int, number: int) -> Record:
    """Empty where the values allow no such labels. A site that is refused gets no bounds."""
    if (drawn := pairs[number].draw(design, seed)) is None:
        return {}
    draw = drawn[0]
    assert draw.gap is not None
    by_rows = judged(annoshift.diagnose(draw.a, draw.b, seed=seed, **draw.options), draw.gap)
    try:
        a = annoshift.summarise(draw.a, label_kind=design.kind, seed=seed)
        b = annoshift.summarise(draw.b, against=a)
    except InputError as error:
        return {"rows": by_rows, "summaries": _REFUSED | {"why": str(error)}}
    return {"rows": by_rows, "summaries": judged(annoshift.combine(a, b), draw.gap)}


def of_rereads(
    name: str, make: Callable[[np.random.Generator, int], World | None], cases: int, seed: int, run: int
) -> Record:
    """Each site draws so many cases at home. `diagnose` then gets the same two sheets."""
    if (world := make(np.random.default_rng([seed, zlib.crc32(name.encode()), run]), run)) is None:
        return {}
    with TemporaryDirectory() as folder:
        sheets, summaries = [Path(folder, "a.csv"), Path(folder, "b.csv")], []
        for table, sheet in zip((world.a, world.b), sheets, strict=True):
            options = world.options | {"against": summaries[0] if summaries else None, "seed": run}
            try:
                annoshift.summarise(table, draw=sheet, cases=cases, **options)
            except InputError:
                return {}
            blank = pd.read_csv(sheet)
            blank.assign(label=world.readings[0][blank["case"]].to_numpy()).to_csv(sheet, index=False)
            summaries.append(annoshift.summarise(table, reread=sheet, **options))
        by_rows = annoshift.diagnose(
            world.a, world.b, reread=sheets, seed=run, harmonise=False, **world.options
        )
    rows, combined = _ends(by_rows), _ends(annoshift.combine(summaries))
    if rows is None or combined is None or rows.shape != combined.shape:
        return {}
    totals = [own.to_dict()["rereads"] for own in summaries]
    left_out = ("stand out" in note for own in summaries for note in own.warnings)
    return {
        "masked": any(own["masked"] or "ungradable" in own for own in totals) or any(left_out),
        "apart": float(np.abs(rows - combined)[0].max() / np.ptp(rows[0])),
        "ratio": float(np.ptp(combined[0]) / np.ptp(rows[0])),
        "rows": interval(*rows[0], float(world.gap[0])),
        "summaries": interval(*combined[0], float(world.gap[0])),
    }


def _ends(result: Diagnosis) -> np.ndarray | None:
    """Of the total gap, or of each class's."""
    reread = result.reread
    if reread is None or reread.direct is None:
        return None
    gaps = [reread.direct] if result.scale.ordered else [part.gap for part in reread.parts]
    return np.array([(gap.low, gap.high) for gap in gaps])


def of_size(rows: int, seed: int, _: int) -> Record:
    """Two Parquet files of so many rows each, of which B grades higher."""
    rng, options = np.random.default_rng(seed), {"label": "grade", "seed": seed}
    with TemporaryDirectory() as folder:
        tables = [Path(folder, f"{name}.parquet") for name in "ab"]
        files = [path.with_suffix(".json") for path in tables]
        for shift, path in enumerate(tables):
            severity = rng.normal(size=rows)
            table = pd.DataFrame(rng.normal(severity[:, None], 2, (rows, INPUTS))).add_prefix("x")
            table.assign(grade=np.searchsorted([-1, 0, 1], severity + 0.3 * shift)).to_parquet(path)
        del table
        times = [time.process_time()]
        annoshift.summarise(tables[0], files[0], **options)
        times.append(time.process_time())
        annoshift.summarise(tables[1], files[1], against=files[0], **options)
        times.append(time.process_time())
        combined = annoshift.combine(*files)
        times.append(time.process_time())
        by_rows = annoshift.diagnose(*tables, **options)
        times.append(time.process_time())
        assert combined.verdict == by_rows.verdict == "annotation"
        return {"bytes": [path.stat().st_size for path in files], "seconds": np.diff(times).tolist()}
