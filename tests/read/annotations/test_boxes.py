"""A table with a row for each box."""

import io

import numpy as np
import pandas as pd
import pytest

from annoshift import InputError
from tests.read.annotations.formats import read

CORNERS = "x_min,y_min,x_max,y_max"
TEXT = """image_id,class_name,rad_id,x_min,y_min,x_max,y_max
a,Mass,R1,10,10,30,20
b,No finding,R1,,,,
a,Scar,R2,0,0,5,5
a,Mass,R1,40,40,50,45.5
b,Mass,R2,10,10,20,20
c,No finding,R2,0,0,1,1
"""
MASS = {
    ("a", "R1"): (2, 255),
    ("b", "R1"): (0, 0),
    ("a", "R2"): (0, 0),
    ("b", "R2"): (1, 100),
    ("c", "R2"): (0, 0),
}


@pytest.fixture
def table():
    return pd.read_csv(io.StringIO(TEXT))


def found(table, boxes=CORNERS, positive="mass", **keywords):
    (readings,), measured, _ = read(table, boxes=boxes, label="class_name", positive=positive, **keywords)
    keys = zip(readings.ids, readings.raters, strict=True)
    return {key: (own.count, round(own.size, 6)) for key, own in zip(keys, measured.numbers, strict=True)}


def test_a_case_with_no_box_of_the_class_is_a_negative_for_those_who_read_it(table, write):
    assert found(table) == found(table, rater="rad_id", id="image_id") == MASS
    assert found(table, positive=None) == {**MASS, ("a", "R2"): (1, 25)}
    assert found(table.fillna(0)) == found(pd.concat([table, table])) == MASS
    assert found(write("dutch.csv", TEXT.replace(",", ";").replace(".", ",").encode())) == MASS


def test_another_spelling_of_the_class_is_not_a_miss(table):
    table.loc[0, "class_name"] = "Masses"
    with pytest.raises(InputError, match="R1 has the label 'Masses'"):
        found(table)
    assert found(table, positive="Mass,Masses") == MASS


def test_widths_and_centres_are_known_by_their_names(table):
    sized = table.assign(w=table.x_max - table.x_min, h=table.y_max - table.y_min)
    centred = sized.assign(x_center=sized.x_min + sized.w / 2, y_center=sized.y_min + sized.h / 2)
    for boxes in ("x_min,y_min,w,h", "x_center,y_center,w,h"):
        (readings,), *_ = read(centred, boxes=boxes)
        np.testing.assert_array_equal(readings.outlines[0]().boxes[0, [0, 2]], [[10, 10], [30, 20]])


def test_shares_of_the_image_become_pixels_where_its_size_is_known(table):
    shares = table.assign(
        **{name: table[name] / (200 if "x_" in name else 100) for name in CORNERS.split(",")}
    )
    assert found(shares.assign(width=200, height=100)) == MASS
    assert found(shares)["b", "R2"] == (1, 0.005)
    with pytest.raises(InputError, match="gives sizes in"):
        found(pd.concat([table, shares.assign(rad_id=shares.rad_id + "b")]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"x_min": 20, "x_max": 10},
            r"row 6, has a box from \(20, 10\) to \(10, 20\), whose corners are swapped",
        ),
        ({"y_max": 10}, "row 6, .* swapped or equal"),
        ({"x_min": -9}, "row 6, .* outside its image"),
        ({"x_max": 70}, "row 6, .* outside its image, which is 64 × 48"),
        ({"y_max": None}, "row 6, .* lacks a corner"),
        ({"y_max": "?20"}, "has no number in row 6"),
        (dict.fromkeys(CORNERS.split(",")), "row 6, has 'Mass' but no box"),
    ],
)
def test_a_bad_box_is_named_by_its_file_and_row(change, message, table, write):
    write("b.png", np.zeros((48, 64), np.uint8))
    table = table.assign(path=table.image_id + ".png").astype(object)
    table.loc[4, list(change)] = list(change.values())
    table.to_csv("boxes.csv", index=False)
    with pytest.raises(InputError, match=f"boxes.csv.*{message}"):
        found("boxes.csv")


def test_a_slip_past_the_edge_is_cut_off(table):
    table.loc[4, ["x_min", "x_max"]] = -0.5, 60.5
    assert found(table.assign(image_width=60, image_height=50))["b", "R2"] == (1, 600)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"boxes": "x_min,x_max,y_min,y_max"}, "in the order left, top, right, bottom"),
        ({"boxes": "x_min,y_min"}, "Give four columns"),
        ({"boxes": "x_min,y_min,x_max,ymx"}, "no column 'ymx'"),
        ({"positive": "Mas"}, "classes are 'Mass' and 'Scar'"),
        ({"masks": "class_name"}, "Give only one"),
    ],
)
def test_wrong_flags(keywords, message, table):
    with pytest.raises(InputError, match=message):
        found(table, **keywords)


def test_boxes_on_different_slices_are_not_drawn_onto_one(table):
    with pytest.raises(InputError, match=r"row 1 and row 4 .* different images or slices"):
        found(table.assign(slice=range(6)))
