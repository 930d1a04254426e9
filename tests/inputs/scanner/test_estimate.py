"""The estimate against known differences, made by SciPy and Pillow and not by our own code."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, zoom

from annoshift.core.scanner import Difference, Grain, Look, Match, Optics
from annoshift.inputs.image.scanner.correction import worth_trying
from annoshift.inputs.image.scanner.estimate import estimate, sample_size
from annoshift.inputs.image.scanner.transforms import Change, apply
from annoshift.questions.diagnose.prose.scanner_words import describe, matching


def stored(x):
    return np.rint(x).clip(0, 255).astype(np.uint8)


def blurred(x, sd):
    return gaussian_filter(x, (0, sd, sd))


def faded(x, contrast):
    mean = x.mean(axis=(1, 2), keepdims=True)
    return mean + contrast * (x - mean)


def curved(x, gamma):
    return 255 * (x.clip(0, 255) / 255) ** gamma


def noisy(x, sd):
    return np.random.default_rng(9).normal(x, sd)


def resampled(x, pixels, down=Image.BICUBIC, up=Image.BICUBIC):
    images = (Image.fromarray(one.astype(np.float32)).resize((pixels, pixels), down) for one in x)
    return np.array([image.resize(x.shape[1:], up) for image in images])


@pytest.fixture(scope="module")
def sites(discs):
    rng = np.random.default_rng(0)
    return [stored(discs(rng.normal(size=300), rng)).astype(float) for _ in "ab"]


@pytest.fixture(scope="module")
def older(sites):
    pictures = stored(sites[0]), stored(faded(blurred(sites[1], 1.4), 0.7))
    return pictures, estimate(*pictures)


def test_blur_and_contrast_are_recovered_and_the_degraded_side_is_left_alone(older):
    match = older[1]
    assert describe(match.difference).startswith("B is blurrier (σ 1.4 px) with ")
    assert match.difference.contrast == pytest.approx(0.7, abs=0.02)
    assert match.b == Look()
    assert match.distance_after < 0.5 < 5 < match.distance_before


def test_exchanging_the_sides_mirrors_the_match_whatever_the_row_order(older):
    (a, b), match = older
    mirrored = estimate(b[::-1], np.roll(a, 7, axis=0))
    assert (mirrored.a, mirrored.b) == (match.b, match.a)
    assert mirrored.difference.blur == -match.difference.blur
    assert mirrored.difference.contrast == pytest.approx(1 / match.difference.contrast)


def test_a_match_survives_json(older):
    assert Match.from_dict(json.loads(json.dumps(asdict(older[1])))) == older[1]


TOLERANCE = {
    "blur": 0.15,
    "contrast": 0.06,
    "brightness": 2.5,
    "gamma": 0.1,
    "noise": 1.5,
    "resolution": 0.01,
}
KNOWN = {
    "darker and noisier": (None, lambda x: noisy(x - 15, 8), {"brightness": -15, "noise": 8}),
    "gamma in A": (lambda x: curved(x, 1.5), None, {"gamma": 1 / 1.5}),
    "a blurred negative": (None, lambda x: 255 - blurred(x, 0.8), {"blur": 0.8, "inverted": True}),
    "fewer pixels": (None, lambda x: resampled(x, 30), {"resolution": 30 / 48}),
    "noise before the blur": (None, lambda x: blurred(noisy(x, 9), 1), {"blur": 1, "noise": 9}),
    "each in its own way": (lambda x: blurred(x, 1.2), lambda x: noisy(x, 14), {"blur": -1.2, "noise": 14}),
}


@pytest.mark.parametrize("case", KNOWN)
def test_known_differences_are_recovered_and_no_others(case, sites):
    *scanners, truth = KNOWN[case]
    match = estimate(*(stored(scan(x) if scan else x) for scan, x in zip(scanners, sites, strict=True)))
    found, truth = asdict(match.difference), asdict(Difference(**truth))
    assert found["inverted"] == truth["inverted"]
    for name, tolerance in TOLERANCE.items():
        assert found[name] == pytest.approx(truth[name], abs=tolerance), name
    assert match.distance_after < 1


def test_sicker_patients_are_no_scanner_difference(discs, sites):
    rng = np.random.default_rng(1)
    match = estimate(stored(sites[0]), stored(discs(rng.normal(0.6, 1, 300), rng)))
    assert describe(match.difference) == describe(Difference())


@pytest.mark.filterwarnings("error")
def test_blank_pictures_give_finite_numbers(sites):
    match = estimate(np.zeros((5, 48, 48), np.uint8), stored(sites[0][:3]))
    assert json.dumps(asdict(match), allow_nan=False)
    blank = np.full((5, 48, 48), 255, np.uint8)
    assert not worth_trying(estimate(blank, blank))


def test_the_sample_is_bounded_in_pictures_and_in_pixels():
    assert (sample_size(48), sample_size(160), sample_size(400)) == (1000, 1000, 250)


@pytest.mark.parametrize(
    ("optics", "oracle"),
    [
        (Optics(1.3), lambda x: blurred(x, 1.3)),
        (Optics(0, 29), lambda x: resampled(x, 29)),
        (Optics(0, 33, "lanczos"), lambda x: resampled(x, 33, Image.LANCZOS)),
        (Optics(0, 20, "box", "linear"), lambda x: resampled(x, 20, Image.BOX, Image.BILINEAR)),
        (Optics(0, 24, "linear", "box"), lambda x: resampled(x, 24, Image.BILINEAR, Image.NEAREST)),
        (Optics(0.9, 31, blur_last=True), lambda x: blurred(resampled(x, 31), 0.9)),
        (
            Optics(0, 24, "linear", "linear", True),
            lambda x: zoom(
                zoom(x, (1, 0.5, 0.5), order=1, mode="nearest"), (1, 2, 2), order=1, mode="nearest"
            ),
        ),
    ],
)
def test_optics_against_scipy_and_pillow(optics, oracle, sites):
    x = sites[0][:3]
    assert np.abs(apply(Look(optics), stored(x)) - oracle(x)).max() < 0.51


def test_noise_has_its_size_and_depends_on_the_picture_alone(sites):
    pictures, look = stored(sites[0][:50]), Look(grains=(Grain(3),), noise=4)
    added = apply(look, pictures) - sites[0][:50]
    assert added.std() == pytest.approx(5, rel=0.02)
    assert abs(np.corrcoef(added[0].ravel(), added[1].ravel())[0, 1]) < 0.1
    assert (apply(look, pictures[::-1])[::-1] == apply(look, pictures)).all()
    assert Change(look).key != Change(Look(grains=(Grain(3),), noise=4.001)).key


@pytest.mark.parametrize(
    ("difference", "words", "done"),
    [
        (Difference(1.4, 0.7), "is blurrier (σ 1.4 px) with 70% of the contrast", "blur and contrast"),
        (
            Difference(gamma=1.3, resolution=0.5),
            "has a gamma of 1.30 and 50% of the resolution",
            "resolution and gamma",
        ),
        (
            Difference(-0.8, brightness=-12.2, noise=5, inverted=True),
            "is a negative, sharper (σ 0.8 px), noisier (SD 5.0 grey levels) and darker (by 12 grey levels)",
            "polarity, blur, noise and brightness",
        ),
    ],
)
def test_the_difference_in_words(difference, words, done):
    assert describe(difference, "Leiden") == f"Leiden {words}"
    assert matching(difference) == f"matching the images' {done}"
