"""Numbers and agreement, against closed forms and SciPy's distance transform."""

import math
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from annoshift.core.settings import Settings
from annoshift.labels.measure import measure
from annoshift.labels.outlines import agreement, numbers
from annoshift.read.annotations.outline import Grid, Outline, Patch
from annoshift.read.annotations.readings import read_outlines
from annoshift.read.annotations.shapes import Box
from annoshift.read.sources import open_one


def mask(pixels, spacing=None):
    pixels = np.asarray(pixels, bool)
    return Outline("mask", Grid(pixels.shape, spacing), Patch.around(pixels))


def row(text):
    return mask([[letter == "#" for letter in text]])


def boxes(*corners, spacing=None):
    return Outline(
        "boxes", Grid(spacing=spacing), boxes=np.reshape([Box(*c).corners for c in corners], (-1, 4, 2))
    )


def test_pixels_that_touch_at_a_corner_are_one_lesion():
    found = numbers(mask([[1, 0, 0, 1], [0, 1, 0, 0]], (2, 0.25)))
    assert found[:4] == (True, 2, 1.5, "mm²") and found.lesions.tolist() == [1, 0.5]


@pytest.mark.parametrize(("empty", "drawn"), [(row("..."), row(".#.")), (boxes(), boxes((0, 0, 1, 1)))])
def test_an_empty_outline_is_a_miss(empty, drawn):
    assert numbers(empty)[:3] == (False, 0, 0)
    missed = agreement(drawn, empty)
    assert missed.dice == 0 and math.isnan(missed.distance) and missed.shared[0].tolist() == [False]
    assert math.isnan(agreement(empty, empty).dice)


@pytest.mark.parametrize("shape", [(40, 50), (8, 20, 24)])
@pytest.mark.parametrize("seed", range(3))
def test_dice_and_distance_match_their_definitions(shape, seed):
    rng = np.random.default_rng(seed)
    one, other = (ndimage.gaussian_filter(rng.normal(size=shape), 2) > 0.05 for _ in range(2))
    spacing = tuple(rng.uniform(0.5, 3, len(shape)))
    edges = [own & ~ndimage.binary_erosion(own) for own in (one, other)]
    distances = [ndimage.distance_transform_edt(~a, spacing)[b] for a, b in (edges, edges[::-1])]
    found = agreement(mask(one, spacing), mask(other, spacing))
    assert found.dice == pytest.approx(2 * (one & other).sum() / (one.sum() + other.sum()))
    assert found.distance == pytest.approx(np.percentile(np.concatenate(distances), 95))


def test_each_lesion_is_matched_once_and_a_graze_is_no_match():
    one = row("########.#############.........##")
    two = row("###.####.............##########..")
    found = agreement(one, two)
    assert found.matches.tolist() == [[0, 1]]
    assert [own.tolist() for own in found.shared] == [[True, True, False], [True, True, True]]


def test_boxes_are_measured_exactly():
    overlapping = numbers(boxes((0, 0, 2, 2), (1, 1, 3.5, 3), spacing=(2, 1)))
    assert (overlapping.count, overlapping.size, overlapping.lesions.tolist()) == (2, 16, [8, 10])
    found = agreement(boxes((0, 0, 10, 10)), boxes((0, 0, 10, 14)))
    assert found[:2] == pytest.approx((200 / 240, 4)) and found.matches.tolist() == [[0, 0]]
    star = agreement(boxes((-1, -1, 1, 1)), boxes((-1, -1, 1, 1, 45)))
    assert star.dice == pytest.approx(2 * (math.sqrt(2) - 1))


def test_a_run_holds_one_case_of_volumes_at_a_time():
    settings, alive, most = Settings(masks="mask"), weakref.WeakSet(), []
    table = pd.DataFrame({"mask": ["[]"] * 20})
    readings = read_outlines(open_one(table, settings, []), settings, [])

    def load():
        alive.add(outline := mask(np.eye(4)[None].repeat(2, axis=0)))
        most.append(len(alive))
        return outline

    readings.outlines[:] = [load] * 20
    measured = measure([readings], settings, [], [(k, k + 10) for k in range(10)])
    assert (len(most), max(most)) == (20, 2) and measured.unit == "voxels"
    assert [own.dice for own in measured.agreements.values()] == [1] * 10
