"""Stage: make domain A, and each condition's domain B, from the split source."""

import pandas as pd

from annoshift.study import layout
from annoshift.study.degrade import degrade
from annoshift.study.params import REFERENCE, Params
from annoshift.study.reuse import Made
from annoshift.study.stages.split import drawn
from annoshift.study.storage import dvc_hash, read_array, read_table, write_array, write_table


def run(params: Params) -> None:
    made, splits, archive = Made("variants"), read_table(layout.SPLITS), read_array(layout.IMAGES)
    for name in params.variants:
        table, condition = cases(splits, params, name), params.condition(name)
        write_table(layout.cases(name), table)
        print(f"{name}: {len(table):,} images, {table['label'].mean():.0%} positive")
        if name == REFERENCE:
            continue
        own, path = table["image"].tolist() if condition.degrades else [], layout.degraded(name)
        if made.lacks([path], dvc_hash(layout.IMAGES), own, condition.blur, condition.contrast):
            write_array(path, degrade(archive[own], blur=condition.blur, contrast=condition.contrast))
            made.keep([path])
    made.finish(layout.VARIANTS, besides=map(layout.cases, params.variants))


def cases(splits: pd.DataFrame, params: Params, name: str) -> pd.DataFrame:
    """A domain's rows and labels. Conditions that drop alike drop the same images."""
    condition, table = params.condition(name), source_rows(splits, name)
    for _, rows in table[table["grade"].isin(condition.drop_grades)].groupby(["split", "grade"]):
        table = table.drop(drawn(rows, round(condition.drop_share * len(rows)), params.seed, "drop"))
    table = table.assign(label=(table["grade"] >= params.cut(name)).astype(int))
    return table[["image", "subject", "grade", "label", "split"]]


def source_rows(splits: pd.DataFrame, name: str) -> pd.DataFrame:
    """The rows that a domain is made from."""
    return splits[splits["domain"].isin(["both", "a" if name == REFERENCE else "b"])]
