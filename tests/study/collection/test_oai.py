"""The label files here are written to the OAI's formats. Their subjects and grades are made up."""

from pathlib import Path

import pytest

from annoshift.study.collection.graded import read_collection
from annoshift.util.errors import InputError

IMAGES = ("9000001R.png", "9000001L.png", "9000002R.png", "9000002L.png")
GRADES = {"9000001R.png": 2, "9000001L.png": 0, "9000002R.png": 3}
KNEES = """ID|SIDE|READPRJ|VERSION|V00BARCDBU|V00XRKL
9000001|1: Right|15|0.8|016600000001|2: 2
9000001|2: Left|15|0.8|016600000001|0: 0
9000002|1: Right|15|0.8|016600000002|3: 3
9000002|2: Left|15|0.8|016600000002|.P: Prosthetic
"""
PLAIN = """id|side|readprj|version|v00barcdbu|v00xrkl
9000001|1|15|0.8|016600000001|2
9000001|2|15|0.8|016600000001|0
9000002|1|15|0.8|016600000002|3
9000002|2|15|0.8|016600000002|\x20
"""
NDA = """"src_subject_id"\t"visit"\t"side"\t"readprj"\t"xrkl"
"Subject ID how it's defined in lab/project"\t"Visit name"\t"Side"\t"Project"\t"Kellgren and Lawrence (0-4)"
"9000001"\t"V00"\t"1"\t"15"\t"2"
"9000001"\t"V00"\t"2"\t"15"\t"0"
"9000002"\t"V00"\t"1"\t"15"\t"3"
"9000002"\t"V00"\t"2"\t"15"\t""
"""
LATER = NDA + '"9000001"\t"V06"\t"1"\t"15"\t"4"\n'


@pytest.fixture
def graded(folder_of, tmp_path):
    def read(text, images=IMAGES, **options):
        (labels := tmp_path / "labels.txt").write_text(text)
        folder = folder_of(*images)
        table = read_collection(folder, labels=labels, **options)
        return {Path(row.path).relative_to(folder).as_posix(): row.grade for row in table.itertuples()}

    return read


@pytest.mark.parametrize(
    "text",
    [
        KNEES,
        KNEES.replace("P: Prosthetic", ": Missing Form/Incomplete Workbook"),
        KNEES.replace(".P: Prosthetic", ".P"),
        KNEES + "9000001|1: Right|37|0.8|016600000001|2: 2\n",
        PLAIN,
        PLAIN.replace("90000", "9 000 0"),
        NDA,
    ],
)
def test_every_knee_format_gives_the_same_grades(graded, caplog, text):
    assert graded(text) == GRADES
    assert "'9000002L.png'" in caplog.text


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (KNEES.replace("SIDE", "hip").replace("XRKL", "HOA"), "hoa"),
        (KNEES.replace("SIDE", "hip").replace("XRKL", "HOA"), "V00HOA"),
        (NDA.replace("xrkl", "hoa"), "hoa"),
    ],
)
def test_hips_need_their_grade_column_named(graded, text, column):
    with pytest.raises(InputError, match=r"(?i)Set grade_column to one of .*hoa"):
        graded(text)
    assert graded(text, grade_column=column) == GRADES


@pytest.mark.parametrize("name", ["9000001_1.png", "9000001/right.png", "R/9000001.png", "00m/9000001 R.png"])
def test_ways_to_name_a_joint(graded, name):
    assert graded(KNEES, [name]) == {name: 2}


def test_projects_that_disagree_are_never_settled_silently(graded):
    text = KNEES + "9000001|1: Right|37|0.8|016600000001|1: 1\n"
    with pytest.raises(
        InputError, match="subject 9000001, side R different grades in reading projects 15 and 37"
    ):
        graded(text)
    assert graded(text, project=15) == GRADES
    assert graded(text, project="37") == {"9000001R.png": 1}
    assert graded(text, project="37,15") == GRADES | {"9000001R.png": 1}


def test_the_visit_is_asked_for_or_read_from_the_names(graded):
    with pytest.raises(InputError, match="Set visit to V00 or V06"):
        graded(LATER)
    assert graded(LATER, visit="0") == GRADES
    assert graded(LATER, visit="V06") == {"9000001R.png": 4}


def test_an_image_never_takes_the_grade_of_another_visit(graded):
    assert graded(LATER, ["48m/9000001R.png"]) == {"48m/9000001R.png": 4}
    assert graded(KNEES, ["V00/9000001R.png"]) == {"V00/9000001R.png": 2}  # both images are there by now


@pytest.mark.parametrize(
    ("text", "images", "options", "message"),
    [
        (KNEES, ["knee1.png"], {}, "has an OAI id and a side in its name"),
        (KNEES, ["9999999L.png"], {}, "grades none of the images"),
        (KNEES, ["a/9000001R.png", "b/9000001R.png"], {}, "both match subject 9000001, side R"),
        (KNEES, IMAGES, {"visit": "V03"}, "has no visit 'V03'. Set visit to V00"),
        (KNEES, IMAGES, {"project": 42}, "reading project '42'. Set project to 15"),
        (KNEES.replace("2: Left", "3"), IMAGES, {}, "row 3 has SIDE '3'"),
        (PLAIN + "9000001|1|15|0.8|016600000001|4\n", IMAGES, {}, "different grades: '2' and '4'"),
    ],
)
def test_labels_that_do_not_fit_the_images(graded, text, images, options, message):
    with pytest.raises(InputError, match=message):
        graded(text, images, **options)
