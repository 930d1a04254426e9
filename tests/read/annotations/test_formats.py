"""One set of masks gives one result, however it was saved."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, label

from annoshift.read.annotations.readings import holds_outlines
from tests.read.annotations.formats import WAYS, read

SHAPE = 30, 44


@pytest.fixture(scope="module")
def masks():
    """Blobs with holes, some at the image's edge. Bob draws larger, and Ann misses the last case."""
    fields = [gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 2) for seed in range(3)]
    ann, bob = ({f"c{k}": abs(own) > cut for k, own in enumerate(fields)} for cut in (0.2, 0.12))
    return {"Ann": {**ann, "c2": np.zeros(SHAPE, bool)}, "Bob": bob}


@pytest.mark.parametrize("way", WAYS)
def test_every_format_gives_the_same_pixels_and_numbers(way, masks, tmp_path):
    for case in masks["Ann"]:
        Image.new("L", SHAPE[::-1]).save(tmp_path / f"{case}.png")
    files, keywords = WAYS[way](tmp_path, masks)
    readings, measured, _ = read(*files, **keywords)
    assert holds_outlines(files[0]) == (not keywords)

    raters = [
        rater
        for own, file in zip(readings, files, strict=True)
        for rater in ([file.stem] * len(own) if own.raters is None else own.raters)
    ]
    cases = [case for own in readings for case in own.ids]
    truth = [masks[rater][case] for rater, case in zip(raters, cases, strict=True)]
    assert len(truth) == 6 and all(image for own in readings for image in own.images)
    for load, mask, numbers in zip(
        (f for r in readings for f in r.outlines), truth, measured.numbers, strict=True
    ):
        np.testing.assert_array_equal(load().whole(), mask)
        assert numbers[:3] == (mask.any(), label(mask, np.ones((3, 3)))[1], mask.sum())
    assert len(measured.agreements) == 3
    for (a, b), agreement in measured.agreements.items():
        assert agreement.dice == pytest.approx(
            2 * (truth[a] & truth[b]).sum() / (truth[a].sum() + truth[b].sum())
        )


def test_real_polygons_have_the_areas_that_their_manifest_states(shared):
    table = pd.read_csv(shared / "outlines/lidc/manifest.csv.gz", nrows=150)
    _, measured, _ = read(table, masks="polygon", id="annotation")
    assert measured.unit == "mm²" and all(own.found for own in measured.numbers)
    assert sum(own.size for own in measured.numbers) == pytest.approx(
        table.largest_slice_mm2.sum(), rel=0.005
    )
