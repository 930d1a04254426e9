"""The docs' examples, run as they are printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def assert_quoted(block, output):
    for passage in block.split("[...]"):
        assert " ".join(passage.split()) in " ".join(output.split())


def test_the_demos_answer(run):
    assert_quoted(blocks("verdicts.md", "text")[0], run("demo").out)


def test_regrading_a_sample(run):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=1000)
    table = pd.DataFrame({"case": range(1000), "x": rng.normal(severity), "grade": severity > -0.7})
    table.to_csv("leiden.csv", index=False)
    table.assign(grade=severity > 0).sample(100, random_state=0)[["case", "grade"]].to_csv("regraded.csv")
    ran = run(*shlex.split(blocks("verdicts.md", "sh")[0])[1:])
    assert ran.out.startswith("Consistent with annotation shift: leiden calls more cases positive")
    assert "the same 100 cases" in ran.out


def test_the_four_hospitals(shared, run):
    flags = shlex.split(
        re.search(r"(--names.*) \"\$@\"", blocks("your-data.md", "sh")[1], re.DOTALL)[1].replace("\\\n", "")
    )
    files = [
        shared / f"heart/processed.{name}.data" for name in ("cleveland", "hungarian", "switzerland", "va")
    ]
    stopped, answered = blocks("your-data.md", "text")
    assert_quoted(stopped, run("diagnose", *files, *flags).err)
    ran = run("diagnose", *files, *flags, "--cut", "1")
    assert_quoted(answered, ran.out + ran.err)
    fewer = run(
        "diagnose", *files, *flags, "--cut=1", "--ignore=ca,thal,slope,chol", "--case-mix=age,sex"
    ).out
    assert re.search(r"Long Beach .* corrected; then prevalence shift", fewer)
    assert re.search(r"Hungary .* Acquisition shift, not correctable", fewer)
