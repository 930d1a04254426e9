"""Each next step, run as it is printed."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift.synthetic import REFERENCE, THESIS_SCENARIOS, Scenario, draw

FLAGS = ("--label", "the label", "--id", "case")


def commands(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.lstrip().startswith("annoshift ")]


@pytest.fixture
def saved(tmp_path):
    def save(**scenarios):
        rng = np.random.default_rng(1)
        for name, scenario in scenarios.items():
            table = draw(scenario, 1200, rng).rename(columns={"label": "the label", "nuisance": "a, b"})
            table.rename(index=f"{name}-{{}}".format).to_csv(tmp_path / f"{name}'s.csv", index_label="case")
        return [f"{name}'s.csv" for name in scenarios]

    return save


@pytest.mark.parametrize(
    ("scenario", "steps"),
    [
        ("no_shift", ["pool"]),
        ("annotation", ["reread"]),
        ("prevalence", ["align", "reread"]),
        ("prevalence_and_annotation", ["reread"]),
        ("nuisance", ["reread"]),
        ("relevant_offset", ["reread"]),
    ],
)
def test_each_verdicts_commands_run(run, saved, scenario, steps):
    printed = commands(
        run("diagnose", *saved(delft=REFERENCE, leiden=THESIS_SCENARIOS[scenario]), *FLAGS).out
    )
    assert [command[0] for command in printed] == steps
    for command in printed:
        ran = run(*command)
        assert ran.code == 0, ran.err
    assert Path("aligned.csv").exists() == ("align" in steps)
    assert Path("reread.draw.json").exists() == ("reread" in steps)


def test_from_an_unidentified_gap_to_aligned_labels_by_the_printed_commands(run, saved):
    files = saved(delft=REFERENCE, leiden=Scenario(mean=-1, threshold=-1), gouda=REFERENCE)
    flags = (*files, *FLAGS, "--reference", "delft's")
    assert "--for: one of 'leiden's' and 'gouda's'" in run("align", *flags).err
    refused = run("align", *flags, "--for", "Leiden's")
    assert refused.code == 2
    assert commands(refused.err) == commands(run("diagnose", *flags).out)[:1]
    (then,) = commands(run(*commands(refused.err)[0]).out)
    assert "is blank" in run(*then).err
    sheet = pd.read_csv("reread.csv")
    seen = pd.concat(pd.read_csv(file, index_col="case") for file in files)["relevant"]
    sheet["the label"] = (seen[sheet["case"]].to_numpy() > -0.3) * 1
    sheet.to_csv("reread.csv", index=False)
    ran = run(*then, "--fail-on", "annotation")
    assert (ran.code, "Settled: the 200 re-reads resolved" in ran.out) == (1, True)
    assert run(*commands(ran.out)[0]).out.startswith("Put leiden's on the scale of delft's")
    assert len(pd.read_csv("aligned.csv")) == 1200


def test_a_python_call_on_files_prints_commands_that_run(run, saved):
    files = saved(delft=REFERENCE, leiden=Scenario(threshold=-0.7))
    options = {"ignore": ["a, b"], "missing": {"relevant": [-9, -99]}, "positive": 1, "names": ("A", "B")}
    result = annoshift.diagnose(*map(Path, files), label="the label", id="case", **options)
    with pytest.raises(annoshift.InputError, match="--trust-model") as refused:
        annoshift.align(result)
    expected = f"{annoshift.align(result, trust_model=True)}\n".replace("The table", "aligned.csv")
    assert run(*commands(str(refused.value))[-1]).out == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("reread", "--cases", "0"), "Give a whole number from 1"),
        (("reread", "--out", "sheet.pdf"), "End its name in .csv"),
        (("reread", "--out", "sheet.html", "--cases", "1001"), "a page holds 1,000"),
        (("reread", "--out", "delft.csv/sheet.csv", "--show", "relevant"), "can't be written"),
        (("reread", "--show", "ward"), "no column 'ward' (--show)"),
        (("align", "--out", "leiden.csv"), "never overwritten"),
        (("align", "--for", "delft"), "one of 'leiden'"),
        (("diagnose", "--reread", "absent.csv"), "absent.csv doesn't exist"),
        (("diagnose", "--reread", "reread.html"), "the CSV file that the page saves"),
    ],
)
def test_bad_input_leaves_no_file(run, pair, words, message):
    ran = run(words[0], *pair[1:], *words[1:])
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert sorted(path.name for path in Path().iterdir()) == ["delft.csv", "leiden.csv"]
