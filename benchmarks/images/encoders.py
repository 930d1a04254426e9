"""Compare the two default encoders on knees and on skin: how well do a site's labels follow them?"""

import argparse

import numpy as np
import pandas as pd

from annoshift import Diagnosis, InputError, diagnose
from benchmarks import command
from benchmarks.images.cells import knees_of, split
from benchmarks.verdicts.summary import table


def main(options: argparse.Namespace) -> int:
    if options.data is None:
        raise InputError("Give --data, the folder that holds knees/ and skin/.")
    data, rng = options.data.resolve(), np.random.default_rng(options.seed)
    halves = split(knees_of(data, 1000), 600, False, rng)
    knees = pd.concat([half.assign(site=name) for name, half in zip("ab", halves, strict=True)])
    of_knees = knees[["path", "site", "subject", "grade"]], {"label": "grade", "cut": 2, "group": "subject"}
    of_skin = data / "skin/lesions.csv", {"label": "diagnosis", "positive": "mel,bcc,akiec"}
    rows = []
    for name, (source, flags), encoder, colour in (
        ("knees", of_knees, "resnet18", "drop"),
        ("knees", of_knees, "dinov2", "drop"),
        ("skin", of_skin, "resnet18", "drop"),
        ("skin", of_skin, "resnet18", "keep"),
        ("skin", of_skin, "dinov2", "keep"),
    ):
        flags = {**flags, "encoder": encoder, "colour": colour, "cache": options.out / "images/cache"}
        result = diagnose(source, domain="site", same_instruments=True, **flags)
        assert isinstance(result, Diagnosis)
        found = result.evidence.transfer
        home, away = (found.a_to_a, found.b_to_b), (found.a_to_b, found.b_to_a)
        means = (np.mean([way.auroc.value for way in ways]) for ways in (home, away))
        rows.append((name, f"`{encoder}`" + " in colour" * (colour == "keep"), *(f"{x:.2f}" for x in means)))
    print(table("Encoders", ("images", "encoder", "AUROC at home", "at the other site"), rows), end="")
    return 0


if __name__ == "__main__":
    command.run(command.flags("images.encoders", __doc__), main, real=("knees", "skin"))
