"""Stage: give each subject a split, and a domain if A and B are to share no one."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping

import pandas as pd

from annoshift.study import layout
from annoshift.study.params import Params, Split
from annoshift.study.storage import read_table, write_table
from annoshift.util.errors import InputError

SPLITS = ("train", "val", "test")


def run(params: Params) -> None:
    table = split(read_table(layout.MANIFEST), params.split, cut=params.reference.cut, seed=params.seed)
    write_table(layout.SPLITS, table)
    print(", ".join(f"{name}: {(table['split'] == name).sum():,} images" for name in SPLITS))


def split(manifest: pd.DataFrame, how: Split, *, cut: int, seed: int) -> pd.DataFrame:
    """The manifest's rows, in its order, with `split` and `domain` (a, b or both) filled in."""
    table = manifest if how.positive_share is None else _thinned(manifest, how.positive_share, cut, seed)
    worst = table.groupby("subject")["grade"].max()
    order = pd.DataFrame({"grade": worst, "lot": lots(worst.index, seed, "split")})
    subjects = order.sort_values(["grade", "lot"]).index  # dealing these out in turn stratifies them
    if how.own:
        _require_own(table)
    else:
        shares = {"train": 1 - how.validation - how.test, "val": how.validation, "test": how.test}
        table = table.assign(split=table["subject"].map(_dealt(subjects, shares)))
    if not how.disjoint:
        return table.assign(domain="both")
    domain: dict[str, str] = {}
    for name in SPLITS:
        members = subjects[subjects.isin(table["subject"][table["split"] == name])]
        domain |= _dealt(members, {"a": 0.5, "b": 0.5})
    return table.assign(domain=table["subject"].map(domain))


def lots(keys: Iterable[object], seed: int, purpose: str) -> list[str]:
    """A random sort key for each key. Being a hash, it is the same under any NumPy and in any row order."""
    return [hashlib.sha256(f"{seed} {purpose} {key}".encode()).hexdigest() for key in keys]


def drawn(rows: pd.DataFrame, count: int, seed: int, purpose: str) -> pd.Index:
    """The index of `count` rows, drawn at random."""
    return pd.Series(lots(rows["digest"], seed, purpose), rows.index).sort_values(kind="stable").index[:count]


def _dealt(subjects: Iterable[str], shares: Mapping[str, float]) -> dict[str, str]:
    """Each subject goes to the part that is furthest behind its share."""
    counts = dict.fromkeys(shares, 0)
    parts = {}
    for seen, subject in enumerate(subjects, 1):
        behind = {name: share * seen - counts[name] for name, share in shares.items()}
        parts[subject] = max(behind, key=behind.__getitem__)
        counts[parts[subject]] += 1
    return parts


def _thinned(manifest: pd.DataFrame, share: float, cut: int, seed: int) -> pd.DataFrame:
    positives = manifest[manifest["grade"] >= cut]
    surplus = len(positives) - round((len(manifest) - len(positives)) * share / (1 - share))
    if surplus < 0:
        raise InputError(
            f"split.positive_share is {share}, but only {len(positives) / len(manifest):.1%} of the images "
            f"have grade {cut} or more, and thinning can only lower that. Give a smaller share, or null."
        )
    return manifest.drop(drawn(positives, surplus, seed, "thin"))


def _require_own(table: pd.DataFrame) -> None:
    fix = "Give every image one of train, val and test, or set split.own to false."
    if missing := [name for name in SPLITS if name not in set(table["split"])]:
        raise InputError(f"split.own is true, but the source has no {' or '.join(missing)} images. {fix}")
    if len(loose := table["file"][~table["split"].isin(SPLITS)]):
        raise InputError(
            f"split.own is true, but {len(loose)} images, such as {loose.iloc[0]}, have none. {fix}"
        )
