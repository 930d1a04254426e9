"""White balance and saturation, estimated and corrected on synthetic colour images."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from annoshift.core.scanner import Tint
from annoshift.inputs.image.scanner.colour import match_pictures
from annoshift.inputs.image.scanner.correction import worth_trying
from tests.inputs.scanner.conftest import compare


def stained(x):
    """Brighter parts are browner, and each picture has a tinge of its own."""
    tinge = np.random.default_rng(int(x.sum())).normal(0, 4, (len(x), 1, 1, 3))
    return 0.7 * x[..., None] * [1.1, 0.8, 0.6] + [10, 25, 45] + tinge


def camera(gains=(1, 1, 1), saturation=1.0, blur=0):
    def shoot(x):
        x = gaussian_filter(stained(x), (0, blur, blur, 0))
        grey = (x @ [0.299, 0.587, 0.114])[..., None]
        return (grey + saturation * (x - grey)) * gains

    return shoot


@pytest.mark.parametrize(("gains", "saturation", "blur"), [((1, 1, 1), 1, 0), ((1.15, 1, 0.85), 0.6, 1.2)])
def test_white_balance_and_saturation_are_recovered_from_oblong_pictures(gains, saturation, blur, site):
    sides = site("A", camera(), rows=200), site("B", camera(gains, saturation, blur), rows=200)
    match = match_pictures(*(side.pictures.stack[:, 4:44] for side in sides))
    found = match.difference
    assert (found.red, found.blue, found.saturation) == pytest.approx(
        (gains[0], gains[2], saturation), rel=0.05
    )
    assert found.blur == pytest.approx(blur, abs=0.15 if blur else 0.4)  # under 0.4 pixels hardly blurs
    assert (match.tints == (Tint(), Tint())) == (gains[0] == saturation == 1)


def test_another_camera_is_corrected_unless_that_could_erase_the_case_mix(site):
    a, other = site("A", camera(), rows=800), camera((1.12, 1, 0.9), 0.7)
    result = compare(a, site("B", other, rows=800))
    assert (result.verdict, result.harmonised.verdict) == ("recoverable_acquisition", "no_shift")
    assert "of the saturation" in str(result) and result.scanner.before[0].mean.shape == (48, 48, 3)
    graded = compare(a, site("B", other, cut=-0.7, rows=800))  # a larger disc also makes a picture browner
    assert (graded.scanner.outcome, graded.annotation.kind) == ("case_mix", "higher")


def test_a_match_that_plainly_fails_on_a_few_pictures_is_not_embedded(site):
    def shaded(x):
        return camera((1.12, 1, 0.9))(x + np.linspace(-12, 12, 48))

    found = compare(site("A", camera(), rows=200), site("B", shaded, rows=200)).scanner
    assert worth_trying(found.match) and (found.outcome, found.inputs) == ("still_differ", None)
