import unicodedata
from pathlib import Path

import pandas as pd
import pytest

from annoshift.study.collection.graded import read_collection
from annoshift.util.errors import InputError


def rows(folder, **options):
    table = read_collection(folder, **options)
    return [(Path(path).name, *rest) for path, *rest in table.itertuples(index=False)]


@pytest.mark.parametrize("wrapper", ["", "archive/kneeKL224/"])
def test_the_public_knee_layout(folder_of, caplog, wrapper):
    names = ["train/0/9001695L.png", "train/2/9001695R.png", "val/4/9003126R.png", "test/1/9003175L.png"]
    folder = folder_of(*(wrapper + name for name in (*names, "auto_test/1/9003175_2.png")))
    assert rows(folder) == [
        ("9003175L.png", "9003175", "L", 1, "test"),
        ("9001695L.png", "9001695", "L", 0, "train"),
        ("9001695R.png", "9001695", "R", 2, "train"),
        ("9003126R.png", "9003126", "R", 4, "val"),
    ]
    assert "auto_test/1/9003175_2.png" in caplog.text


@pytest.mark.parametrize("name", ["2", "02", "2Mild", "KL2", "kl_grade_2", "Grade 2 - mild", "class-2"])
def test_a_folder_names_its_grade(folder_of, name):
    assert rows(folder_of(f"{name}/p1L.png"))[0][3] == 2


@pytest.mark.parametrize(
    ("name", "subject", "side"),
    [
        ("9001695_1.png", "9001695", "R"),
        ("9001695_2.PNG", "9001695", "L"),
        ("9001695.jpg", "9001695", ""),
        ("p17_left_knee.png", "p17", "L"),
        ("Right-p17.tif", "p17", "R"),
        ("p17/left.png", "p17", "L"),
        ("p17/scan.png", "p17", ""),
    ],
)
def test_a_name_gives_subject_and_side(folder_of, caplog, name, subject, side):
    assert rows(folder_of(f"0/{name}"))[0][1:3] == (subject, side)
    assert not caplog.text


def test_unnamed_subjects_are_kept_apart_with_a_warning(folder_of, caplog):
    assert [row[1] for row in rows(folder_of("0/a (1).png", "1/a (1).png"))] == ["0/a (1).png", "1/a (1).png"]
    assert "No subject is named by 2 images" in caplog.text


def test_litter_and_circular_links_are_passed_over(folder_of):
    folder = folder_of("0/p1L.png", "0/._p1L.png", "0/Thumbs.db", "__MACOSX/0/p1L.png", ".cache/1/p2L.png")
    (folder / "0" / "up").symlink_to(folder)
    assert rows(folder) == [("p1L.png", "p1", "L", 0, "")]


def test_formats_that_are_not_read_are_listed_and_not_lost(folder_of):
    folder = folder_of("0/p1L.png", "0/p2L.webp")
    (folder / "0" / "001").write_bytes(bytes(128) + b"DICM")
    assert [row[0] for row in rows(folder)] == ["001", "p1L.png", "p2L.webp"]


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], {}, "doesn't exist"),
        (["notes.txt"], {}, "holds no PNG"),
        (["a.png", "healthy/b.png"], {}, "no grades for them"),
        (["1-2/a.png"], {}, "no grades for them"),
        (["2/a.png", "KL2/b.png"], {}, "both name grade 2"),
        (["0/a.png"], {"visit": "V00"}, "visit is set, but there is no label file"),
        (["0/a.png"], {"labels": "absent.csv"}, r"absent\.csv doesn't exist"),
    ],
)
def test_unusable_folders(folder_of, names, options, message):
    with pytest.raises(InputError, match=message):
        read_collection(folder_of(*names), **options)


MANIFEST = "path,subject,side,grade,split\nx/a.png,007,L,0,train\nx/b.png,007,R,2,train\nx/ç.png,7,L,4,val\n"
LISTED = [("a.png", "007", "L", 0, "train"), ("b.png", "007", "R", 2, "train"), ("ç.png", "7", "L", 4, "val")]


@pytest.fixture
def manifest(folder_of):
    path = folder_of("x/a.png", "x/b.png", "x/ç.png") / "list.csv"

    def write(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MANIFEST, "utf-8"),
        (MANIFEST.replace(",", ";").replace("\n", "\r\n").replace("/", "\\"), "utf-8-sig"),
        (MANIFEST.replace(",", "\t"), "utf-16"),
        ("Knee study, exported today\n\n" + MANIFEST + "\n,,,,\n", "utf-8"),
        (MANIFEST.replace("path,subject,side,grade", "File Name,Patient ID,Laterality,KL"), "utf-8"),
        (MANIFEST.replace(",2,", ",2.0,").replace(",L,", ", left ,").replace("val", "Validation"), "utf-8"),
        (MANIFEST.replace(",2,", ",2.000e+00,").replace("val", "ｖａｌ."), "utf-8"),
        (unicodedata.normalize("NFD", MANIFEST), "utf-8"),
        (MANIFEST + "./x/a.png,007,L,0,train\n", "utf-8"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(manifest, text, encoding):
    assert rows(manifest(text, encoding)) == LISTED


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_manifest_in_another_format_and_another_folder(manifest, tmp_path, suffix):
    path, labels = manifest(MANIFEST), tmp_path / f"labels.{suffix}"
    table = pd.read_csv(path, dtype={"subject": str})
    (table.to_excel if suffix == "xlsx" else table.to_parquet)(labels, index=False)
    assert rows(path.parent, labels=labels) == LISTED


def test_one_subject_typed_in_two_cases_is_one_subject(manifest):
    text = "path,subject,grade\nx/a.png,P01,0\nx/b.png,p01,2\nx/ç.png,P02,1\n"
    assert [row[1] for row in rows(manifest(text))] == ["P01", "P01", "P02"]


def test_the_grade_column_can_be_chosen(manifest):
    path = manifest("path,subject,grade,second reader\nx/a.png,1,0,1\nx/b.png,2,2,3\n")
    assert [row[3] for row in rows(path, grade_column="second_reader")] == [1, 3]


def test_what_a_manifest_leaves_out_is_reported(manifest, caplog):
    assert rows(manifest(MANIFEST.replace(",2,", ",NA,").removesuffix(",4,val\n"))) == LISTED[:1]
    assert "with no grade (2): 'x/b.png'" in caplog.text
    assert "too few cells" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",2,", ",2.5,", "row 3 has grade '2.5'"),
        (",2,", ",-1,", "row 3 has grade '-1'"),
        (",2,", ",2-3,", "row 3 has grade '2-3'"),
        (",R,", ",both,", "row 3 has side 'both'"),
        ("val", "holdout", "row 4 has split 'holdout'"),
        (",7,", ",,", "row 4 has no subject"),
        ("x/b.png", "x/gone.png", r"aren't in .*'x/gone.png' \(row 3\)"),
        ("x/b.png", "x/a.png", "row 3 lists 'x/a.png' again"),
        ("grade", "score", "Set grade_column to one of"),
        ("side,grade", "kl,label", "'kl' and 'label' could each be the grade"),
        ("path", "where", "A manifest needs a column path"),
    ],
)
def test_a_faulty_manifest_is_named_with_the_fault(manifest, old, new, message):
    with pytest.raises(InputError, match=rf"list\.csv.*{message}"):
        read_collection(manifest(MANIFEST.replace(old, new)))


def test_the_real_knees(shared):
    table = read_collection(shared / "knees")
    assert table["grade"].value_counts().sort_index().tolist() == [2614, 1199, 1728, 863, 200]
    assert table.groupby("subject")["side"].agg(lambda sides: "".join(sorted(sides))).eq("LR").sum() == 3302


def test_another_real_collection(shared):
    table = read_collection(shared / "awkward_knees")
    assert table["grade"].tolist() == [0] * 8 + [3]
    assert table["subject"].is_unique
