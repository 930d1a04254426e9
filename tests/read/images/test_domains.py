"""Folders and manifests to domains: labels, patients, strays and faults. Nothing is embedded here."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from annoshift import Domain
from annoshift.read import load as reading
from annoshift.read.load import ImageDataset
from annoshift.util.errors import InputError
from annoshift.util.private import with_names
from tests.helpers import load


def said(dataset):
    return "\n".join(map(with_names, dataset.warnings))


def greys(dataset, domain=0):
    return np.array([dataset.found.standard.slices(picture)[0] for picture in dataset.found.pictures[domain]])


@pytest.fixture
def manifest(sites):
    """Writes lists/all.csv, with the twelve images of a and b and any more columns."""
    sites()

    def listed(**more):
        rows = [(f"../{site}/{n % 2}/{site}{n}.png", site, n % 3) for site in "ab" for n in range(6)]
        Path("lists").mkdir(exist_ok=True)
        table = pd.DataFrame(rows, columns=["path", "site", "grade"]).assign(**more)
        table.to_csv("lists/all.csv", index=False)
        return {"a": "lists/all.csv", "domain": "site", "label": "grade"}

    return listed


def test_folders_name_the_labels_under_splits_and_wrappers(write):
    for name in ("train/0Normal/x (1).png", "val/2Mild/more/x (2).JPG", "test/0Normal/é.tif"):
        write(f"site.v1/archive/{name}")
        write(f"site.v2/{name}")
    dataset = load("site.v1", Path("site.v2"), cut=2)
    assert [sample.name for sample in dataset.samples] == ["site.v1", "site.v2"]
    assert dict(zip(dataset.samples[1].ids, dataset.samples[1].y, strict=True)) == {
        "train/0Normal/x (1).png": 0,
        "val/2Mild/more/x (2).JPG": 1,
        "test/0Normal/é.tif": 0,
    }
    assert dataset.samples[0].y.tolist() == [0, 0, 1]


def test_one_folder_of_domains(write):
    for name in ("x/0/1", "x/1/2", "y/train/0/3", "y/val/1/4", "z/1/5", "loose"):
        write(f"all/{name}.png")
    dataset = load("all", domain="site", reference="y")
    assert [(s.name, s.y.tolist()) for s in dataset.samples] == [("y", [0, 1]), ("x", [0, 1]), ("z", [1])]
    assert "'loose.png'" in said(dataset)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["notes.txt"], "folder with no PNG"),
        (["x.png"], "but no labels"),
        ([f"{9000000 + n}/left.png" for n in range(21)], "too many to be labels"),
        (["batch1/0/x.png", "batch2/1/y.png"], "outer folders"),
    ],
)
def test_folders_that_give_no_sure_labels(names, cause, sites, write):
    for name in names:
        write(f"c/{name}", b"")
    with pytest.raises(InputError, match=cause):
        load(sites()[0], "c")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"group": "patient"}, "no column for --group"),
        ({"score": "p"}, "no column for --score"),
        ({"image_size": 4}, "from 32 to 512"),
        ({"patient_pattern": "("}, "no regular expression"),
        ({"patient_pattern": "z"}, "finds no patient"),
        ({"patient_pattern": "(png)"}, "finds only one patient"),
        ({"cache": "a/0/a0.png"}, "is a file"),
    ],
)
def test_flags_that_cannot_apply(flags, cause, sites):
    with pytest.raises(InputError, match=cause):
        load(*sites(), **flags)


def test_strays_are_skipped_and_the_unreadable_are_named(sites, write, dicom):
    a, b = sites()
    report = dicom(np.zeros((2, 2), np.uint8), SOPClassUID="1.2.840.10008.5.1.4.1.1.88.11")
    write("a/0/report.dcm", report[: report.index(b"\x28\x00\x02\x00")])
    for name in ("0/Thumbs.db", "0/._a0.png", ".DS_Store", "README", "0/empty.png"):
        write(f"a/{name}", b"")
    write("a/1/cut.png", Path("a/0/a0.png").read_bytes()[:500])
    Path("a/1/gone.png").symlink_to("nowhere")
    Path("a/1/circle").symlink_to("..")
    dataset = load(a, b)
    assert list(dataset.samples[0].ids) == [f"{n % 2}/a{n}.png" for n in (0, 2, 4, 1, 3, 5)]
    assert dataset.samples[0].y.tolist() == [0, 0, 0, 1, 1, 1]
    for words in (
        "2 stray files",
        "1 DICOM file",
        "3 unreadable",
        "'0/empty.png' is empty",
        "'1/cut.png' is damaged",
        "'1/gone.png' can't be opened",
    ):
        assert words in said(dataset)
    os.mkfifo("a/1/pipe.png")
    with pytest.raises(InputError, match=r"(?s)Too many images of a .*pipe\.png' is not a file"):
        load(a, b)


def test_a_tenth_may_be_unreadable(sites, write):
    a, b = sites(45)
    for number in range(5):
        write(f"b/0/bad{number}.png", b"")
    assert len(load(a, b).samples[1].y) == 45
    write("b/0/last.png", b"")
    with pytest.raises(InputError, match="at least 6 of 51"):
        load(a, b)


def test_a_name_that_is_not_utf_8(sites, write):
    a, b = sites()
    write(os.fsdecode(b"a/0/caf\xe9.png"))
    assert r"0/caf\xe9.png" in load(a, b).samples[0].ids


def test_patients_by_pattern_by_name_and_from_dicom(write, dicom, picture):
    for number in range(8):
        write(f"a/{number % 2}/{9000000 + number // 2}{'LR'[number % 2]}.png")
        write(
            f"b/{number % 2}/p{number // 4}/IM{number}", dicom(picture(number), PatientID=f"P{number // 2}")
        )
        write(f"c/{number % 2}/{number}.dcm", dicom(picture(10 + number), PatientID="Anonymous"))
    a, b, c = (dataset := load(["a", "b", "c"])).samples
    assert list(a.groups) == ["9000000", "9000001", "9000002", "9000003"] * 2
    assert list(b.groups) == ["P0", "P1", "P2", "P3"] * 2
    assert c.groups is None and "doesn't tell c's patients apart" in said(dataset)
    assert (
        list(load(["a", "a"], patient_pattern=r"(9)0+(?P<patient>\d)").samples[0].groups) == list("0123") * 2
    )
    assert (
        list(load(["b", "b"], patient_pattern=r"/(p\d)/").samples[0].groups) == ["p0", "p0", "p1", "p1"] * 2
    )


def test_a_manifest_carries_its_columns(manifest):
    more = {
        "who": np.arange(12) // 2,
        "case": range(12),
        "years": np.arange(12) * 1.5 + 40,
        "side": list("LRR") * 4,
    }
    dataset = load(**manifest(**more), group="who", id="case", case_mix="years", cut=2)
    b = dataset.samples[1]
    assert (b.y.tolist(), list(b.groups), list(b.ids)) == (
        [0, 0, 1] * 2,
        list("334455"),
        [str(n) for n in range(6, 12)],
    )
    assert (dataset.case_mix, b.X.columns.tolist(), b.X["years"][0]) == (("years",), ["years"], 49)
    assert dataset.found.pictures[1][1].path == str(Path("b/1/b1.png").absolute())
    assert "name them with --features" in said(dataset)


def test_rows_stay_together_when_some_are_left_out(manifest):
    flags = manifest(patient=np.arange(12) // 2, p=np.arange(12) / 12, grade=[None, *range(3), 0, 1] * 2)
    Path("a/0/a2.png").unlink()
    dataset = load(**flags, score="p", encoder="resnet18")
    a = dataset.samples[0]
    assert [Path(picture.path).stem for picture in dataset.found.pictures[0]] == ["a1", "a3", "a4", "a5"]
    assert (a.y.tolist(), list(a.groups)) == ([0, 2, 0, 1], list("0122"))
    np.testing.assert_allclose(a.scores * 12, [1, 3, 4, 5])


@pytest.mark.parametrize(
    ("more", "flags"),
    [
        ({"width": np.sin(range(12))}, {}),
        ({"case": [*range(6)] * 2}, {"id": "case", "paired": True}),
        ({"age": np.sin(range(12))}, {"features": "age"}),
        ({"age": np.sin(range(12))}, {"ignore": "path"}),
    ],
)
def test_a_table_that_has_its_own_evidence_stays_a_table(manifest, more, flags):
    dataset = load(**manifest(**more), **flags)
    assert not isinstance(dataset, ImageDataset)
    assert ("--encoder resnet18" in said(dataset)) == ("age" not in more)
    if "age" not in more:
        assert isinstance(load(**manifest(**more), **flags, encoder="resnet18"), ImageDataset)


def test_without_the_extra_a_table_still_runs(manifest, monkeypatch):
    monkeypatch.setattr(reading, "_IMAGE_MODULES", ("not_installed",))
    assert "age" in load(**manifest(age=np.sin(range(12)))).samples[0].X
    with pytest.raises(InputError, match=r"pip install .*images"):
        load(**manifest(), image_size=64)


def test_a_manifest_away_from_its_images():
    table = pd.DataFrame(
        {"path": [f"x{n}.png" for n in range(80)], "y": [0, 1] * 40, "side": list("LLRR") * 20}
    )
    assert "this is judged from 'side' alone" in said(load(table, table, label="y"))
    with pytest.raises(InputError, match=r"lists images, such as 'x0\.png', that aren't in "):
        load(table, table, label="y", ignore="side")


def test_paths_in_memory_and_beside_a_folder(sites):
    a, b = sites()
    paths = sorted(Path(b).rglob("*.png"))
    expected = greys(load(a, b), 1)
    frame = pd.DataFrame(
        {"File Name": [str(path).replace("/", "\\") for path in paths], "y": [0, 0, 0, 1, 1, 1]}
    )
    np.testing.assert_array_equal(greys(load(a, frame, label="y"), 1), expected)
    np.testing.assert_array_equal(greys(load(a, Domain(paths, frame["y"])), 1), expected)
    with pytest.raises(InputError, match="Table B has no path column"):
        load(a, frame[["y"]], label="y")


def test_two_graders_folders_pair_by_name(write, picture):
    for number in range(4):
        write(f"a/{number % 2}/{number}.png", picture(number))
        write(f"b/{number // 2}/{number}.tif", picture(number))
    a, b = load("a", "b", paired=True).samples
    assert (list(a.ids), list(b.ids)) == (list("0213"), list("0123"))
    assert "--paired compares them" in said(load("a", "b"))


@pytest.mark.parametrize("name", ["{label}/{count}.png", "{label}/{label}_{count}.png"])
def test_folders_that_number_their_files_pair_by_content(name, write, picture):
    """The second grader calls six more of 60 pictures positive."""
    for grader, first_positive in (("a", 30), ("b", 24)):
        for number in range(60):
            label = int(number >= first_positive)
            write(
                f"{grader}/{name.format(label=label, count=number - label * first_positive)}", picture(number)
            )
    a, b = (dict(zip(side.ids, side.y, strict=True)) for side in load("a", "b", paired=True).samples)
    assert a.keys() == b.keys()
    assert sorted(b[case] - a[case] for case in a) == [0] * 54 + [1] * 6


def test_other_pictures_of_the_same_cases_pair_by_name_with_a_warning(write):
    for number in range(4):
        write(f"a/{number % 2}/{number}.png"), write(f"b/{number // 2}/{number}.png")
    assert "paired by their names alone" in said(load("a", "b", paired=True))
    write("b/1/0.png")
    with pytest.raises(InputError, match="two images named '0'"):
        load("a", "b", paired=True)


@pytest.mark.parametrize(
    ("sides", "size"),
    [((160, 160), 160), ((160, 400), 160), ((80, 160), 160), ((96, 96), 96), ((300, 400), 224), ((8, 8), 24)],
)
def test_the_standard_size(sides, size, write, picture):
    for site, side in zip("ab", sides, strict=True):
        for label in (0, 1):
            write(f"{site}/{label}/x.png", picture(label, side))
    assert greys(load("a", "b"), 1).shape == (2, size, size)
    assert greys(load("a", "b", image_size=40), 1).shape == (2, 40, 40)


def test_dark_deep_images_stay_dark(write, picture):
    for site, shares in (("a", (1, 0.4, 0.23, 0.2)), ("b", (0.24, 0.22, 0.2, 0.1))):
        for number, share in enumerate(shares):
            write(f"{site}/{number}/x.png", np.rint(picture(number) * (share * 4095 / 255)).astype(np.uint16))
    dataset = load("a", "b")
    assert greys(dataset, 0).max(axis=(1, 2)).tolist() == [255, 102, 59, 51]
    assert greys(dataset, 1).max(axis=(1, 2)).tolist() == [61, 56, 51, 26]
    assert "bits" not in said(dataset)


def test_scanners_of_different_depths_and_shapes_are_pointed_out(write, picture):
    for number in (0, 1):
        write(f"a/{number}/x.png", picture(number).astype(np.uint16) * 257)
        write(f"b/{number}/x.png", np.tile(picture(number + 2), 2).astype(np.uint16) * 16)
    dataset = load("a", "b")
    assert greys(dataset, 1).max() > 240
    assert "16 in a; 12 in b" in said(dataset) and "1.00 in a and 2.00 in b" in said(dataset)


def test_real_awkward_knees(shared):
    dataset = load(shared / "awkward_knees", shared / "awkward_knees", names="a,b")
    assert dataset.samples[0].y.tolist() == [0] * 8 + [1]
    assert dataset.scale.levels == ("0", "3")
    assert all(60 < grey[grey > 0].mean() < 190 for grey in greys(dataset))  # the wide ones have margins
