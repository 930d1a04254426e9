"""Stage: make domain A, or one condition's domain B, from the split source."""

from __future__ import annotations

import pandas as pd

from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.split import drawn
from annoshift.study.storage import read_array, read_table, write_array, write_table


def run(params: Params, name: str) -> None:
    table = cases(read_table(layout.SPLITS), params, name)
    write_table(layout.cases(name), table)
    if name != REFERENCE:
        condition, archive = params.condition(name), read_array(layout.IMAGES)
        own = archive[:0]
        if condition.degrades:
            from annoshift.study.degrade import degrade

            own = degrade(archive[table["image"]], blur=condition.blur, contrast=condition.contrast)
        write_array(layout.degraded(name), own)
    print(f"{name}: {len(table):,} images, {table['label'].mean():.0%} positive")


def cases(splits: pd.DataFrame, params: Params, name: str) -> pd.DataFrame:
    """A domain's rows and labels. Conditions that drop alike drop the same images."""
    condition, table = params.condition(name), pool(splits, name)
    for _, rows in table[table["grade"].isin(condition.drop_grades)].groupby(["split", "grade"]):
        table = table.drop(drawn(rows, round(condition.drop_share * len(rows)), params.seed, "drop"))
    table = table.assign(label=(table["grade"] >= params.cut(name)).astype(int))
    return table[["image", "subject", "grade", "label", "split"]]


def pool(splits: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows that a domain is made from."""
    return splits[splits["domain"].isin(["both", "a" if name == REFERENCE else "b"])]
