import numpy as np
import pandas as pd
import pytest

from annoshift import InputError, raters
from tests.helpers import load


def table(labels, repeats=30):
    y = pd.concat([pd.Series(labels)] * repeats, ignore_index=True)
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(y)), "y": y})


def read(a, b, **options):
    found = load(table(a), table(b), label="y", **options)
    return found, *(sample.y[: len(sample.y) // 30].tolist() for sample in found.samples)


@pytest.mark.parametrize(
    ("a", "b", "kind", "numbers"),
    [
        (["Yes", "no ", "TRUE", "false"], [1, 0, 1, 0], "binary", [1, 0, 1, 0]),
        ([True, False], ["positive", "Negative"], "binary", [1, 0]),
        (["benign", "Malignant"], ["BENIGN", "malignant "], "binary", [0, 1]),
        ([1, 2], ["1.0", "2.0"], "binary", [0, 1]),
        (["0", "2.0", "3,0"], [0, 2, 3], "grades", [0, 2, 3]),
        (["KL0", "KL2", "kl 4"], [0.0, 2.0, 4.0], "grades", [0, 2, 4]),
        (["0Normal", "1Doubtful", "2Mild"], ["0: 0", "1: 1", "2: 2"], "grades", [0, 1, 2]),
        (["severe", "None", "mild"], ["Severe", "none", "Mild"], "grades", [2, 0, 1]),
        (["I", "II", "III"], ["i", "ii", "iii"], "grades", [0, 1, 2]),
    ],
)
def test_spellings_of_one_scale(a, b, kind, numbers):
    found, ours, theirs = read(a, b)
    assert (found.scale.kind, ours, theirs) == (kind, numbers, numbers)


def test_many_different_numbers_are_continuous():
    values = np.random.default_rng(0).normal(size=40).tolist()
    found, ours, _ = read(values, values)
    assert (found.scale.kind, ours) == ("continuous", values)


@pytest.mark.parametrize(
    ("a", "b", "options", "ours", "theirs"),
    [
        ([0, 1, 2, 3], [0, 1, 2, 3], {"cut": 2}, [0, 0, 1, 1], [0, 0, 1, 1]),
        ([0, 1, 2, 3], [0, 1], {"cut": 2, "cut_b": 1}, [0, 0, 1, 1], [0, 1]),
        (["KL1", "KL2", "KL3"], [1, 2, 3], {"cut": "KL2"}, [0, 1, 1], [0, 1, 1]),
        (["cat", "dog"], ["Dog", "cat"], {"positive": "dog"}, [0, 1], [1, 0]),
        (["ill", "well"], ["ziek", "gezond"], {"positive": "ill,ziek"}, [1, 0], [1, 0]),
        (["b", "c", "a"], ["a", "b", "c"], {"order": "c,b,a"}, [1, 0, 2], [2, 1, 0]),
        (["b", "c", "a"], ["a", "b", "c"], {"order": "c,b,a", "cut": "b"}, [1, 0, 1], [1, 1, 0]),
        (["b", "c", "a"], ["a", "b", "c"], {"label_kind": "classes"}, [1, 2, 0], [0, 1, 2]),
        (["no", "yes, mild", "bad"], ["bad", "no"], {"order": 'no,"yes, mild",bad'}, [0, 1, 2], [2, 0]),
    ],
)
def test_flags_say_what_labels_mean(a, b, options, ours, theirs):
    assert read(a, b, **options)[1:] == (ours, theirs)


def test_an_ordered_categorical_brings_its_order():
    words = pd.Categorical(["poor", "good", "fair"], ["poor", "fair", "good"], ordered=True)
    found, ours, _ = read(words, words)
    assert (found.scale.levels, ours) == (("poor", "fair", "good"), [0, 2, 1])


@pytest.mark.parametrize(
    ("a", "b", "flag"),
    [
        (["cat", "dog", "owl"], ["cat", "dog", "owl"], "--order"),
        (["cat", "dog"], ["cat", "dog"], "--positive"),
        (["ill", "well"], ["ziek", "gezond"], "--positive"),
        (["M17", "I10", "E11"], ["M17", "I10", "E11"], "--label-kind classes"),
        ([0, 1], [1, 2], "--cut-b"),
        ([0, 1], [-1, 1], "--cut-b"),
        ([0, 1, 2, 3, 4], [0, 1], "--cut"),
        ([0, 1, 2], ["yes", "no"], "--cut"),
        ([0, 1, 2], [10, 20, 30], "--cut"),
        ([0, 1, 2, 3], [0, 1, 2, "ungradable"], "--missing"),
        ([3, 3], [3, 3], "--label"),
    ],
)
def test_labels_that_could_mean_two_things_name_the_flag(a, b, flag):
    with pytest.raises(InputError, match=flag):
        read(a, b)


@pytest.mark.parametrize(
    ("a", "b", "options", "named", "settled", "theirs"),
    [
        ([0, 1, 2, 3], [1, 2, 3, 4], {}, "--cut-b", {"cut": 2, "cut_b": 3}, [0, 0, 1, 1]),
        ([1, 2, 3], [0, 1, 2], {}, "--label-kind grades", {"label_kind": "grades"}, [0, 1, 2]),
        (["KL0", "KL1", "KL2"], [1, 2, 3], {"cut": 2}, "--cut-b", {"cut_b": 3}, [0, 0, 1]),
        ([0, 1, 2], [1, 2, 3], {"positive": 2}, "--label-kind binary", {"label_kind": "binary"}, [0, 1, 0]),
        ([0, 1, 2, 3], [0, 1], {"cut": 2}, "--cut-b", {"cut_b": 1}, [0, 1]),
        ([0, 1], [0, 1, 2], {}, "--missing", {"missing": 2}, [0, 1]),
        ([0, 1], [-1, 0, 1], {}, "--uncertain", {"uncertain": "positive"}, [1, 0, 1]),
        ([-1, 0, 1], [0, 1], {"positive": 1}, "--uncertain", {"uncertain": "drop"}, [0, 1]),
        (["-1.0", "0.0", "1.0"], [-1, 0, 1], {}, "--uncertain", {"label_kind": "grades"}, [-1, 0, 1]),
        (["mel", "nv"], ["melanoma", "nv"], {"label_kind": "classes"}, "--order",
         {"order": "nv,mel,melanoma"}, [2, 0]),
        (["Mass|Scar", "-"], ["YES", "NO"], {"positive": "Mass"}, "'YES'", {"positive": "Mass,yes"}, [1, 0]),
        (["Mass|Scar", "-"], [1, 0], {"positive": "Mass"}, "'1'", {"positive": "Mass,1"}, [1, 0]),
    ],
)  # fmt: skip
def test_another_coding_stops_until_a_flag_settles_it(a, b, options, named, settled, theirs):
    with pytest.raises(InputError, match=named):
        read(a, b, **options)
    assert read(a, b, **(options | settled))[2] == theirs


def test_scales_apart_among_many_domains_or_raters():
    tables = {name: table(range(low, low + 4)) for name, low in zip("abcd", (0, 0, 1, 1), strict=True)}
    with pytest.raises(InputError, match="a has 0, 1, 2 and 3, while c has 1, 2, 3 and 4"):
        load(tables, label="y")
    assert len(load({**tables, "e": table(range(5))}, label="y").scale.levels) == 5  # e shows one scale
    with pytest.raises(InputError, match="--label-kind grades"):
        raters(pd.DataFrame({name: own["y"] for name, own in tables.items()}), raters="a,b,c,d")


def test_raters_do_not_take_minus_one_for_a_grade():
    with pytest.raises(InputError, match="b has the labels 1, 0 and -1"):
        raters(pd.DataFrame({"a": [0, 1, 1] * 30, "b": [0, 1, -1] * 30}), raters="a,b")


def test_a_class_spelled_two_ways_is_one():
    found, ours, theirs = read(
        ["small_cell", "adeno", "other"], ["Small cell", "ADENO", "other"], label_kind="classes"
    )
    assert len(found.scale.levels) == 3 and ours == theirs


def ordered(words, order):
    return pd.Categorical(words, order, ordered=True)


def test_value_labels_that_differ_give_one_order():
    words = ["poor", "good", "fair"]
    a, b = (
        ordered(words, ["poor", "fair", "good"]),
        ordered(words, ["dire", "poor", "fair", "good", "superb"]),
    )
    assert read(a, b)[1:] == read(words, b)[1:] == ([0, 2, 1], [0, 2, 1])
    wide = pd.DataFrame({"Ann": table(a)["y"], "Dee": table(b)["y"].replace("fair", "good")})
    assert raters(wide, raters="Ann,Dee", reference="Ann").raters["Dee"].kind == "higher"
    with pytest.raises(InputError, match="--order"):
        read(a, ordered(words, ["good", "fair", "poor"]))


def test_a_value_label_for_no_grade_is_not_the_highest():
    words = ordered(*[["poor", "fair", "good", "Not assessable"]] * 2)
    with pytest.raises(InputError, match="--missing 'Not assessable'"):
        read(words, words)
    assert read(words, words, missing="Not assessable")[1] == [0, 1, 2]


def test_rows_with_no_label_are_counted():
    found, _, theirs = read([0, 1], [0, "?", 1, None, "NA", " ", "skip"], missing="skip")
    assert theirs == [0, 1]
    assert "Left out 150 rows of B with no label." in found.warnings


def test_a_grade_that_one_side_never_gives_is_kept_and_pointed_out():
    found, ours, theirs = read([0, 1, 2, 3], [0, 1, 2])
    assert (ours, theirs) == ([0, 1, 2, 3], [0, 1, 2])
    assert any(
        text.startswith("B has a different label set") and "never 3" in text for text in found.warnings
    )


def test_a_code_for_missing_would_hide_a_gap_even_in_equal_shares():
    with pytest.raises(InputError, match="--missing=9"):
        read([0, 1, 2, 3, 9], [0, 1, 2, 3, 9])
    assert read([0, 1, 2, 9], [0, 1, 2], missing=9)[1] == [0, 1, 2]


def test_one_score_cannot_serve_unordered_classes():
    with pytest.raises(InputError, match="--features"):
        read(list("abc"), list("abc"), label_kind="classes", score="x")


@pytest.mark.parametrize(
    ("names", "warned"),
    [
        ([f"c{number}" for number in range(100)], True),
        (["0_normal", "1_covid", "2_tumour"], True),
        (["KL0", "KL1", "KL2"], False),
        (["0Normal", "1Doubtful", "2Mild"], False),
        (["c0", "c1"], False),
    ],
)
def test_numbered_names_that_may_have_no_order_are_pointed_out(a, names, warned):
    table = a.assign(grade=np.resize(names, len(a)))
    assert (
        any("--label-kind classes" in text for text in load(table, table, label="grade").warnings) == warned
    )


def test_numbers_in_names_give_no_order_unless_something_says_so():
    names = ["0_normal", "1_covid", "2_tumour"]
    assert read(names, names)[0].scale.kind == "classes"
    assert (
        read(names, names, label_kind="grades")[0].scale.kind
        == read(["T1", "T2", "T3"], [1, 2, 3])[0].scale.kind
        == "grades"
    )
    assert read(names, names, cut=1)[1] == [0, 1, 1]
