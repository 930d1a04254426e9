import hashlib

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import spearmanr

from annoshift.study.degrade import degrade
from annoshift.study.phantoms import draw_phantoms


@pytest.fixture(scope="module")
def drawn():
    return draw_phantoms(200, seed=1)


def test_a_seed_fixes_the_bytes_whatever_the_number_of_subjects(drawn, phantoms):
    np.testing.assert_array_equal(drawn[0][:12], phantoms)
    assert not np.array_equal(draw_phantoms(1, seed=2)[0], phantoms[:2])
    # dvc.lock holds the hashes of these images, so they must be the same on every machine.
    assert hashlib.sha256(phantoms).hexdigest()[:16] == "f9fe208bd7f46c8d"
    assert hashlib.sha256(degrade(phantoms, blur=1.4, contrast=0.7)).hexdigest()[:16] == "27f073846a8eb1d6"


def test_grades_have_the_stated_shares_and_agree_within_a_subject(drawn):
    table = drawn[1]
    np.testing.assert_allclose(np.bincount(table["grade"]) / 400, [0.40, 0.18, 0.26, 0.13, 0.03], atol=0.06)
    sides = table.pivot(index="subject", columns="side", values="grade")
    assert 0.4 < spearmanr(sides["L"], sides["R"]).statistic < 0.75


def test_the_joint_space_narrows_with_the_grade(drawn):
    images, table = drawn
    across_the_joint = images[:, 55:105, np.r_[45:58, 102:115]].astype(float)
    low, high = np.percentile(across_the_joint, [2, 80], axis=1, keepdims=True)
    space = (across_the_joint < (low + high) / 2).mean(axis=(1, 2))
    assert spearmanr(space, table["grade"]).statistic < -0.7


@pytest.mark.parametrize(("blur", "contrast"), [(1.4, 0.7), (0.3, 1), (6, 1), (0, 0.5), (1, 3)])
def test_degrading_against_scipy(phantoms, blur, contrast):
    blurred = gaussian_filter(phantoms.astype(float), (0, blur, blur))
    mean = phantoms.mean(axis=(1, 2), keepdims=True)
    expected = (mean + contrast * (blurred - mean)).clip(0, 255)
    np.testing.assert_allclose(degrade(phantoms, blur=blur, contrast=contrast), expected, atol=0.52)


def test_neutral_settings_change_nothing(phantoms):
    np.testing.assert_array_equal(degrade(phantoms, blur=0, contrast=1), phantoms)
