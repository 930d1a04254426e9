"""Series as archives hold them: with scouts and echoes, in any orientation, and on any scale."""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from pydicom import Dataset

from annoshift.read.images.files import decode
from tests.helpers import load

CASES = [f"{site}/{label}/{site}{label}" for site in "ab" for label in "01"]
AXIAL = [1, 0, 0, 0, 1, 0]


@pytest.fixture(scope="module")
def body(picture):
    """Values up to 255, as (head to feet, front to back, right to left). Both sites have the same."""
    return np.stack([picture(at, 32) for at in range(4)]).astype(np.int16)


@pytest.fixture
def series(write, dicom):
    def save(case, slices, name="s", along=(0, 0, -3), uid=1, **elements):
        for at, pixels in enumerate(slices):
            about = {"Modality": "MR", "PatientID": case[-2:], "SeriesInstanceUID": f"1.2.{uid}"}
            about |= {"ImagePositionPatient": [at * step for step in along], "ImageOrientationPatient": AXIAL}
            about |= {key: value(at) if callable(value) else value for key, value in elements.items()}
            write(f"{case}/{name}{at}.dcm", dicom(np.ascontiguousarray(pixels), **about))

    return save


@pytest.fixture
def nifti(write):
    def save(case, slices, slope=None):
        image = nibabel.Nifti1Image(slices[::-1].T, np.diag([-1, -1, 3, 1]))
        image.header.set_slope_inter(slope, slope and 0)
        Path(case).parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(image, f"{case}.nii")

    return save


def read(dataset=None):
    """Each case's slices as the encoder gets them."""
    found = (dataset or load("a", "b")).found
    return np.array([found.standard.slices(one) for own in found.pictures for one in own], int)


def item(**elements):
    (data := Dataset()).update(elements)
    return data


EXTRAS = {
    "a scout": {"uid": 2, "ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "slices": 2},
    "a scout within the series": {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "slices": 1},
    "a scout by its description": {"uid": 2, "SeriesDescription": "AAHead_Scout", "slices": 4},
    "a scout in three planes": {
        "uid": 2,
        "ImageOrientationPatient": lambda at: [AXIAL, [1, 0, 0, 0, 0, -1], [0, 1, 0, 0, 0, -1]][at % 3],
        "along": (3, 3, 3),
        "slices": 4,
    },
    "a dose report": {"uid": 2, "slices": 1},
    "a picture of the plan": {"ImageOrientationPatient": [0, 1, 0, 0, 0, -1], "slices": 1},
    "a second echo": {"EchoNumbers": 2, "slices": 4},
    "a later echo time": {"EchoTime": 80, "slices": 4},
    "phase images": {"ImageType": ["ORIGINAL", "PRIMARY", "P"], "slices": 4},
    "a later pass": {"InstanceNumber": lambda at: 9 + at, "slices": 4},
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_what_only_comes_with_a_volume_is_left_out(extra, series, body):
    more = dict(EXTRAS[extra])
    others = 255 - body[: more.pop("slices")]
    for case in CASES:
        series(case, body)
        if case[0] == "b":
            series(case, others, "extra", **more)
    table = pd.DataFrame({"path": CASES, "site": list("aabb"), "y": [0, 1] * 2})
    for dataset in (load("a", "b"), load(table, domain="site", label="y")):
        np.testing.assert_array_equal(read(dataset), [body] * 4)
        assert any("scout" in warning and " of b" in warning for warning in dataset.warnings)


def test_scouts_are_cases_where_there_is_nothing_else(series, body):
    for case in CASES:
        series(case, body[:1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    assert len(read()) == 4


def test_echoes_of_one_slice_are_one_case(series, body):
    for case in CASES:
        series(case, body, along=(0, 0, 0), EchoTime=lambda at: 90 - 20 * at)
    np.testing.assert_array_equal(read(), [body[3:]] * 4)


def test_the_frames_of_one_file_are_ordered_and_turned_as_files_are(write, dicom, body):
    order = [(at, echo) for echo in (80, 10) for at in (2, 0, 3, 1)]
    frames = np.stack([body[at, ::-1] // (1 if echo == 10 else 2) for at, echo in order])
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -3 * at])],
            PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, -1, 0])],
            MREchoSequence=[item(EffectiveEchoTime=echo)],
        )
        for at, echo in order
    ]
    for case in CASES:
        write(f"{case}.dcm", dicom(frames, Modality="MR", PerFrameFunctionalGroupsSequence=groups))
    np.testing.assert_array_equal(read(), [body] * 4)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("down", "across"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
@pytest.mark.parametrize("plane", range(3))
def test_a_slice_is_shown_as_its_nifti_is_however_it_was_stored(plane, down, across, swapped, series, body):
    """The same axes go into DICOM's header and NIfTI's affine, which nibabel turns."""
    shown = np.diag([1.0, 1.0, -1.0])
    axes = np.delete(shown, plane, axis=0) * [[across], [down]] + 0.1 * shown[plane]  # a little oblique
    upright, spacing = body[:, :24], [2, 1]
    stored = upright[:, ::down, ::across]
    if swapped:
        stored, axes, spacing = stored.swapaxes(1, 2), axes[::-1], spacing[::-1]
    about = {"ImageOrientationPatient": axes.ravel().tolist(), "PixelSpacing": spacing}
    series("case", stored[:1], **about)
    affine = np.eye(4)
    affine[:3, :3] = np.c_[axes.T * spacing[::-1], 5 * shown[plane]] * [[-1], [-1], [1]]
    nibabel.save(nibabel.Nifti1Image(stored.T, affine), "case.nii")
    for first in (decode("case/s0.dcm")[0], decode("case.nii")[0]):
        np.testing.assert_array_equal(first.full_depth, upright[0])
        assert first.tall == pytest.approx(2)


def test_ct_has_one_window_whatever_each_file_states_or_holds(series, nifti, body):
    ct = {"Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024}
    units = 4 * body - 600
    for case, centre in zip(CASES[:2], (40, 60), strict=True):
        series(case, units + 1024, WindowCenter=centre, WindowWidth=401, **ct)
    series(CASES[2], units + 1024, WindowCenter=-500, WindowWidth=1500, **ct)
    series(CASES[3], units + 1024, WindowCenter=-500, WindowWidth=1500, **ct)
    expected = np.rint((units + 1024) * (255 / (249.5 + 1024))).clip(
        0, 255
    )  # from air to soft tissue's white
    np.testing.assert_allclose(read(), [expected] * 4, atol=1)
    nifti("b/1/other", units)
    assert not np.ptp(read(), axis=0).any()
    np.testing.assert_array_equal(decode("a/0/a0/s0.dcm")[0].measured, units[0])


@pytest.mark.parametrize(("corner", "slope"), [(-950, None), (-1, None), (30_000, None), (0, 1.001)])
def test_one_voxel_or_a_slope_changes_no_other_voxel(corner, slope, nifti, body):
    for case in CASES:
        own = body + 200
        own[0, 0, 0] = corner if case[0] == "b" else 0
        nifti(case, own, slope if case[0] == "b" else None)
    np.testing.assert_allclose(read()[:, 1:], [(body[1:] + 200) * (255 / 511)] * 4, atol=0.8)


def test_pet_keeps_its_brightness_across_slices_and_patients(series, body):
    for case, uptake in zip(CASES, (1, 4, 1, 4), strict=True):
        stored = [one * 20 * (1 + at) for at, one in enumerate(body)]
        slopes = [round(uptake / 20 / (1 + at), 8) for at in range(4)]
        about = {"RescaleSlope": slopes.__getitem__, "WindowCenter": lambda at: 9 + at, "WindowWidth": 50}
        series(case, stored, Modality="PT", RescaleIntercept=0, **about)
    np.testing.assert_allclose(read(), [body * uptake * (255 / 1023) for uptake in (1, 4, 1, 4)], atol=0.51)


@pytest.mark.parametrize(("gain", "levels"), [(4, [1 / 4, 1]), (1024, [1, 1]), (1 / 256, [1, 1])])
def test_a_gain_shows_unless_it_would_leave_one_site_black(gain, levels, nifti, body):
    for case in CASES:
        nifti(case, body * np.float32(gain if case[0] == "b" else 1))
    dataset = load("a", "b")
    np.testing.assert_allclose(read(dataset)[::2], [body * level for level in levels], atol=1.5)
    assert ("different units" in " ".join(dataset.warnings)) == (gain != 4)


def test_the_cache_serves_no_picture_of_another_window(nifti, body):
    for case in CASES:
        nifti(case, body)
    np.testing.assert_array_equal(read(), [body] * 4)
    for case in CASES[2:]:
        nifti(case, 2 * body)
    np.testing.assert_allclose(read()[0], body * (255 / 511), atol=0.51)


def test_a_radiograph_or_a_planar_scan_beside_volumes_is_shown_as_its_file_says(series, body):
    for case, modality in zip(CASES, ("MR", "MR", "DX", "NM"), strict=True):
        series(case, 4 * body[:1], Modality=modality, WindowCenter=256, WindowWidth=512)
    expected = [body[:1] * (4 * 255 / white) for white in (1023, 1023, 511, 511)]
    np.testing.assert_allclose(read(), np.clip(expected, 0, 255), atol=0.51)
