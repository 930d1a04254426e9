"""Manifests as the public chest collections write them, and what warnings say of patients."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import annoshift
from annoshift import InputError
from annoshift.read.load import ImageDataset
from annoshift.util.private import with_names
from tests.helpers import load

CODES = [1, 0, -1, None, 1, 0, 0, 1] * 5


@pytest.fixture
def chests(write):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Path": [f"x/{n}.png" for n in range(40)], "site": np.repeat(["a", "b"], 20)})
    for path in table["Path"]:
        write(path)
    others = {name: rng.choice([1, 0, -1, np.nan], 40) for name in ("Edema", "Lung Opacity")}
    return table.assign(Effusion=CODES, Age=rng.integers(20, 90, 40), **others)


def said(dataset):
    return " ".join(dataset.warnings)


def test_other_findings_are_no_inputs_unless_named(chests):
    flags = {"domain": "site", "label": "Effusion"}
    dataset = load(chests, **flags)
    assert isinstance(dataset, ImageDataset) and dataset.samples[0].X is None
    assert "not from 'Age', 'Edema' and 'Lung Opacity'" in said(dataset)
    away = load(chests.assign(Path="gone/" + chests["Path"]), **flags)
    assert list(away.samples[0].X) == ["Age"] and "Set aside 'Edema' and 'Lung Opacity'" in said(away)
    assert list(load(chests.assign(ratio=np.sin(range(40))), **flags).samples[0].X) == ["Age", "ratio"]
    assert list(load(chests, **flags, features="Edema").samples[0].X) == ["Edema"]


def test_a_score_does_not_keep_the_images_shut(chests):
    dataset = load(chests.assign(p=np.sin(range(40))), domain="site", label="Effusion", score="p")
    assert isinstance(dataset, ImageDataset) and dataset.samples[0].scores is not None


@pytest.mark.parametrize(
    ("flags", "first"),
    [
        ({}, [1, 0, 0, 1, 0]),
        ({"positive": 1}, [1, 0, 0, 1, 0]),
        ({"uncertain": "positive"}, [1, 0, 1, 0, 1]),
        ({"uncertain": "negative", "blank": "drop"}, [1, 0, 0, 1, 0]),
        ({"blank": "drop"}, [1, 0, 1, 0, 0]),
        ({"label_kind": "grades"}, [1, 0, -1, 1, 0]),
    ],
)
def test_uncertain_and_blank_labels(flags, first, chests):
    chests.to_csv("all.csv", index=False)
    dataset = load("all.csv", domain="site", label="Effusion", **flags)
    assert dataset.samples[0].y[:5].tolist() == first
    assert ("a has 3 uncertain labels (-1) in 'Effusion'" in said(dataset)) == ("label_kind" not in flags)


def test_one_policy_holds_for_a_domain_that_is_never_uncertain(chests):
    chests.loc[(chests["site"] == "b") & (chests["Effusion"] == -1), "Effusion"] = 0
    dataset = load(chests, domain="site", label="Effusion")
    assert len(dataset.samples[1].y) == 20 and "b has 2 blank labels" in said(dataset)
    with pytest.raises(InputError, match="are for labels of 1, 0 and -1"):
        load(chests, domain="site", label="Age", uncertain="drop")


def test_only_the_terminal_names_files_unless_asked(write, picture, dicom):
    for number in range(12):
        name = f"Marker{number // 2}/Marker_{9001600 + number // 2}{'LR'[number % 2]}.png"
        write(f"{'ab'[number // 6]}/{number % 2}/{name}", picture(number % 11))
    write("a/0/Marker_copy.png", picture(1)), write("a/0/Marker_copy_mask.png"), write("a/Marker_loose.png")
    write("a/0/Marker_damaged.nii", b"which nibabel quotes the path of"), write("b/0/Marker.txt", b"")
    write("b/0/Marker_outline.dcm", dicom(picture(0), Modality="SEG"))
    result = annoshift.diagnose("a", "b")
    assert "Left out 1 unreadable image of a" in said(result)
    assert not re.search("Marker|90016", json.dumps(result.to_dict()) + result.to_html())
    named = list(map(with_names, load("a", "b").warnings))
    assert named == list(load("a", "b", show_patients=True).warnings)
    wanted = ("_copy.png", "_mask", "_loose", "_damaged", ".txt", "_outline", "9001605R", "'9001600' from")
    assert all(name in " ".join(named) and name in repr(result.warnings) for name in wanted)


@pytest.mark.parametrize(
    ("pattern", "patients"),
    [
        ("{y}/Family{p}/{k}.png", 20),
        ("{y}/Family{p}/visit{k}/front.png", 20),
        ("{y}/patient{p}_slice{k}.png", 20),
        ("{y}/sub-{p}/anat/{k}.png", 20),
        ("{y}/batch{k}/{p}.png", 0),
        ("{y}/{p}-{k}/image.png", 0),
    ],
)
def test_patients_are_taken_from_paths_that_plainly_name_them(pattern, patients, write, picture):
    rows = [(pattern.format(y=p % 2, p=p, k=k), p % 2, p) for p in range(20) for k in range(2)]
    table = pd.DataFrame([(f"{site}/{name}", site, y) for site in "ab" for name, y, _ in rows])
    for number, path in enumerate(table[0]):
        write(path, picture(number, 24))
    for dataset in (
        load("a", "b"),
        load(table.set_axis(["path", "site", "y"], axis=1), domain="site", label="y"),
    ):
        groups = dataset.samples[0].groups
        assert ([] if groups is None else pd.Series(groups).value_counts().tolist()) == [2] * patients
        assert "Family" not in said(dataset)
