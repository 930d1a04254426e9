"""Synthetic inputs, and the commands that are run on them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.ndimage import gaussian_filter

_LABELS = {
    "binary": "--label binary",
    "grades": "--label grades",
    "continuous": "--label continuous",
    "classes": "--label classes --label-kind classes",
}
# Each site's mean severity, grading threshold, offset of one input, and offset of a nuisance.
_SITES = {
    "reference": (0, 0, 0, 0),
    "same": (0, 0, 0, 0),
    "lenient": (0, -0.6, 0, 0),
    "sicker": (0.7, 0, 0, 0),
    "both": (0.7, -0.7, 0, 0),
    "offset": (0, 0, -1, 0),
    "nuisance": (0, -0.5, 0, 2),
}
_INPUTS = "--features width,depth,nuisance,side"


def _labels(severity: np.ndarray) -> dict[str, np.ndarray]:
    grades = np.searchsorted([-0.8, 0, 0.8], severity)
    return {
        "binary": (severity > 0) * 1,
        "grades": grades,
        "continuous": severity.round(2),
        "classes": np.array(["cyst", "mass", "scar", "node"])[grades],
    }


def write_tables(rng: np.random.Generator, rows: int = 700) -> None:
    tables = {}
    for name, (mean, threshold, offset, nuisance) in _SITES.items():
        severity = rng.normal(mean, 1, rows)
        table = pd.DataFrame(
            {
                "case": np.arange(rows),
                "patient": [f"{name}{row // 2}" for row in range(rows)],
                "side": rng.choice(["left", "right"], rows),
                "width": rng.normal(severity + offset, 0.5).round(3),
                "depth": rng.normal(severity, 1).round(3),
                "nuisance": rng.normal(nuisance, 1, rows).round(3),
                "biopsy": np.where(np.arange(rows) % 3, np.nan, severity > 0),
            }
        )
        tables[name] = table.assign(**_labels(severity - threshold))
        tables[name].to_csv(f"{name}.csv", index=False)
        regraded = table.assign(**_labels(severity))
        regraded.to_csv(f"{name}-regraded.csv", index=False)
        for label in _LABELS:
            regraded[["case", label]][:120].to_csv(f"{name}-{label}.csv", index=False)
    pd.concat(table.assign(site=name) for name, table in tables.items()).to_csv("all.csv", index=False)
    tables["lenient"].to_excel("lenient.xlsx", index=False)
    tables["lenient"].to_parquet("lenient.parquet")
    tables["lenient"].assign(note="sévère").to_csv("dutch.csv", sep=";", decimal=",", encoding="cp1252")


def write_images(rng: np.random.Generator, size: int = 40) -> None:
    """Discs that grow with severity. The second scanner blurs."""
    distance = np.hypot(*(np.indices((size, size)) - size / 2))
    for name, blur in (("sharp", 0.0), ("blurred", 1.2)):
        for case, severity in enumerate(rng.normal(size=160)):
            pixels = gaussian_filter(rng.normal(90 + 70 * (distance < 10 + 2 * severity), 15), blur)
            (folder := Path(name, str(int(severity > 0)))).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{name}{case}.png")


def commands(data: Path | None) -> Iterator[str]:
    """Those that end in `PAGE` also write the report."""
    for label, flags in _LABELS.items():
        flags = f"{flags} {_INPUTS} --id case"
        for site in list(_SITES)[1:]:
            yield f"diagnose reference.csv {site}.csv {flags}{' PAGE' * (site == 'lenient')}"
            yield f"diagnose reference.csv {site}.csv {flags} --reread {site}-{label}.csv --same-reader"
        yield f"diagnose lenient-regraded.csv lenient.csv {flags} --paired"
        yield f"diagnose same-regraded.csv same.csv {flags} --paired --group patient"
        yield f"diagnose all.csv --domain site {flags} --reference reference --group patient"
        yield f"reread reference.csv both.csv {flags} --cases 40 --show side --out OUT.csv"
        yield f"align reference.csv lenient.csv {flags} --trust-model --out OUT.csv"
        yield f"align reference.csv both.csv {flags} --reread both-{label}.csv --same-reader --out OUT.csv"
    binary = f"--label binary {_INPUTS}"
    for flags in (
        "--group patient --seed 3 --fail-on annotation",
        "--no-harmonise --fail-on undecided",
        "--same-instruments --tolerance 0.2",
        "--case-mix nuisance --names Delft,Leiden PAGE",
        "--score width --rules gap_margin=0.1,min_class_rows=10",
        "--standard biopsy --missing=-9,width=99 PAGE",
    ):
        yield f"diagnose reference.csv nuisance.csv {binary} {flags}"
    for file in ("lenient.xlsx", "lenient.parquet", "dutch.csv"):
        yield f"diagnose reference.csv {file} --label grades --cut 2 {_INPUTS}"
    yield f"diagnose all.csv --domain site {binary} PAGE"
    yield "diagnose reference.csv same.csv --label classes --positive mass,node --features width"
    yield "diagnose reference.csv same.csv --label classes --order cyst,mass,scar,node --features width"
    yield "diagnose reference.csv same.csv --label binary --score width --features side"
    yield "diagnose reference.csv same.csv --label binary"
    for wrong in (
        "--label grdes",
        "--label classes",
        "--label binary --seed -1",
        "--label binary --tolerance 5",
    ):
        yield f"diagnose reference.csv same.csv {wrong}"
    yield from ("diagnose absent.csv same.csv --label binary", "diagnose --colour", "schema", "demo")
    yield "diagnose sharp blurred --cache cache PAGE"
    yield "diagnose sharp blurred --cache off --no-harmonise --image-size 32"
    yield "reread sharp blurred --cache cache --no-harmonise --cases 20 --out OUT.csv"
    for table in sorted(data.glob("sites/*.csv"))[::2] if data else ():
        yield f"diagnose {table} --domain site --label value --label-kind continuous"
