"""Sheets that the page saved, as Python reads them: edited, renamed, and with several findings."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from annoshift.questions.reread.answers import Save, last_words
from annoshift.questions.reread.label_map import LabelMap
from annoshift.questions.reread.page.render import Asked
from annoshift.questions.reread.sheets import Opinions
from annoshift.questions.reread.source_table import reopen

STORED = Path(__file__).parents[2] / "stored" / "worksheet"


@pytest.fixture(scope="module")
def tables():
    """Two domains whose labels are 0 and 1."""
    result = annoshift.diagnose(STORED / "delft.csv", STORED / "leiden.csv", label="label", id="case")
    return reopen(result.origin, [result.fitted.a, result.fitted.b]), result.scale


@pytest.fixture
def read(tables):
    """Each reader's last label for each row of one column, which mustn't depend on the sheets' order."""
    domains, scale = tables

    def save(sheet, column):
        answers = Opinions(sheet, "--reread", domains, [column]).rereads(LabelMap(domains, scale))
        return [Save(str(sheet), answer.reader, answers) for answer in [*answers.values()][:1]]

    def last(*sheets, column="grade"):
        found = [
            {
                reader: {row: answer.reason or answer.label for row, answer in answers.items()}
                for reader, answers in last_words(order, []).items()
            }
            for order in permutations([own for sheet in sheets for own in save(sheet, column)])
        ]
        assert all(one == found[0] for one in found)
        return found[0]

    return last


def edited(path, name, changes, column="grade"):
    sheet = pd.read_csv(path, dtype=str, keep_default_na=False)
    sheet.loc[list(changes), column] = list(changes.values())
    sheet.to_csv(name, sep=";", index=False)
    return name


def test_an_edit_counts_alone_and_beside_earlier_saves_and_an_unknown_order_is_refused(grader, read):
    grader.make(age=range(5)).press("0", "0")
    half = grader.save()
    grader.press("0", "x", "1")
    saved = grader.save()
    edit = edited(saved, "edit.csv", {0: "1", 1: "", 2: "0,0", 3: "1", 4: "ungradable"})
    expected = {"Reader 1": {0: 1, 2: 0, 3: 1, 4: "No reason given"}}
    assert read(edit) == read(edit, saved) == read(edit, saved, half) == expected
    assert read(edited(half, "early.csv", {0: "1"}), saved)["Reader 1"][0] == 1
    with pytest.raises(InputError, match="nothing shows which came later"):
        read(edit, edited(saved, "other.csv", {3: "0"}))

    grader.press("0")  # on the page too, without loading the edit
    with pytest.raises(InputError, match="nothing shows which came later"):
        read(edit, grader.save())
    grader.load(edit, "t")
    loaded = grader.save()
    grader.press("ArrowLeft", "0")
    assert read(edit, loaded) == expected
    assert read(saved, edit, loaded, grader.save())["Reader 1"][0] == 0


def test_a_save_under_a_name_since_corrected_is_no_second_readers(grader, read):
    grader.make().press("0", "0")
    before = grader.save()
    grader.page.click("#reader")
    grader.page.fill("#name", "Reader 2")
    grader.page.click("#rename")
    grader.press("ArrowLeft", "1", "1")
    after = grader.save()
    assert read(before, after) == {"Reader 2": {0: 0, 1: 1, 2: 1}}
    grader.name("Reader 1")  # the name is free for its owner
    grader.press("1")
    assert read(after, grader.save()) == {"Reader 1": {0: 1}, "Reader 2": {0: 0, 1: 1, 2: 1}}


def test_each_finding_is_read_apart_from_the_others(computer, read):
    first = computer().make(labels=[Asked(name, ["0", "1"]) for name in ("Mass", "Nodule", "Hernia")])
    first.press("1", "ArrowRight", "0")
    masses = first.save()
    second = computer().open("page.html")
    second.press("ArrowDown", "0", "ArrowRight", "ArrowRight", "x", "1")
    nodules = edited(second.save(), "nodules.csv", {0: "1"}, "Nodule")
    ungradable = {2: "Too little information"}
    assert read(masses, column="Hernia") == {}
    assert read(masses, nodules, column="Mass") == {"Reader 1": {0: 1, 1: 0} | ungradable}
    assert read(masses, nodules, column="Nodule") == {"Reader 1": {0: 1} | ungradable}


def test_a_finding_of_a_list_is_never_read_from_another_findings_column(sites):
    made = sites(100)
    for table in (made.a, made.b):
        table["label"] = np.where(table["label"], "Mass|Nodule", "Nodule")
    result = made.diagnose(positive="Mass")
    domains, sheet = reopen(result.origin, [result.fitted.a, result.fitted.b]), {"reread_code": ["R-0-001"]}
    for columns, found in ((["Nodule", "Mass"], "Mass"), (["Nodule", "label"], "label"), (["mine"], "mine")):
        own = pd.DataFrame(sheet | dict.fromkeys(columns, 1))
        assert Opinions(own, "--reread", domains, ["Mass"]).answers.name == found
    with pytest.raises(InputError, match="Mass"):
        Opinions(pd.DataFrame(sheet | {"Nodule": 1}), "--reread", domains, ["Mass"]).rereads(None)


def test_stored_saves_of_each_page_open_whole(read):
    """Of the stored draw. In the edited one, the page saved the first two labels wrong."""
    labels = pd.read_csv(STORED / "format-1.csv")
    expected = {"Reader 1": dict(enumerate(labels["label"]))}
    for name in ("format-1-graded.csv", "format-1-graded-Reader-1.csv"):
        assert read(STORED / name, column="label") == expected
        assert np.array_equal(pd.read_csv(STORED / name)["reread_code"], labels["reread_code"])
