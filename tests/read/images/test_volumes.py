"""A series, a file of many frames or a NIfTI volume is one case."""

import io
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import annoshift
from annoshift import InputError
from annoshift.inputs.image.encoders import Encoder
from annoshift.questions.reread.page import pixels as page_pixels
from annoshift.read.images.viewing import viewed
from annoshift.util.private import with_names
from tests.helpers import load, load_embedded

DEPTH = 5


@pytest.fixture
def volume(picture):
    return lambda case, depth=DEPTH: np.stack([picture([case, at]) for at in range(depth)])


@pytest.fixture
def save(write, dicom):
    def series(stem, slices, case, modality="MR"):
        for at, pixels in enumerate(slices):  # named in another order than they lie in
            about = {"SeriesInstanceUID": f"1.2.{case}", "ImagePositionPatient": [0, 0, -3 * at]}
            write(f"{stem}{(3 * at + 1) % len(slices)}.dcm", dicom(pixels, Modality=modality, **about))

    def nifti(path, voxels, affine):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(voxels, np.array(affine, float)), path)

    def tiff(stem, slices, case):
        first, *others = map(Image.fromarray, slices)
        first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=others)
        write(f"{stem}.tif", file.getvalue())

    turned = [[0, 1, 0, 0], [0, 0, -1, 0], [-3, 0, 0, 0], [0, 0, 0, 1]]
    return {
        "loose series": lambda stem, slices, case, **more: series(f"{stem}-", slices, case, **more),
        "series in folders": lambda stem, slices, case: series(f"{stem}/", slices, case),
        "frames": lambda stem, slices, case: write(f"{stem}.dcm", dicom(slices)),
        "TIFF pages": tiff,
        "NIfTI": lambda stem, slices, case: nifti(f"{stem}.nii.gz", slices.T, np.diag([-1, -1, 3, 1])),
        "NIfTI on other axes": lambda stem, slices, case: nifti(
            f"{stem}.nii", slices.swapaxes(1, 2)[:, ::-1], turned
        ),
    }


def fill(saver, volume, **more):
    for case in range(8):
        saver(f"{'ab'[case // 4]}/{case % 2}/case{case}", volume(case), case, **more)


def sorted_slices(slices):
    return sorted(one.tobytes() for one in slices)


@pytest.mark.parametrize(
    "form", ["loose series", "series in folders", "frames", "TIFF pages", "NIfTI", "NIfTI on other axes"]
)
def test_a_volume_is_one_case_however_it_was_saved(form, save, volume):
    fill(save[form], volume)
    dataset = load("a", "b")
    assert [sample.y.tolist() for sample in dataset.samples] == [[0, 0, 1, 1]] * 2
    first = dataset.found.pictures[0][0]
    assert sorted_slices(dataset.found.standard.slices(first)) == sorted_slices(volume(0))
    seen = viewed(first.path).values
    assert (seen == volume(0)).all() or (seen == volume(0)[::-1]).all()
    assert "Each volume or series is one case: 4 in a and 4 in b" in " ".join(dataset.warnings)


def test_a_volumes_embedding_is_the_mean_over_evenly_spaced_slices(save, volume):
    fill(save["frames"], lambda case: volume(case, 64 if case == 0 else 2))
    slices = volume(0, 64)[1::2]
    expected = np.mean([Encoder()(slices[:16]), Encoder()(slices[16:])], axis=(0, 1))
    np.testing.assert_allclose(load_embedded("a", "b").samples[0].X.iloc[0], expected, atol=1e-4)


def test_a_manifest_may_list_folders_or_every_slice(save, volume):
    fill(save["series in folders"], volume)
    for pattern in ("?/?/case?", "?/?/*/*.dcm"):
        paths = sorted(Path().glob(pattern))
        table = pd.DataFrame([(str(p), *p.parts[:3]) for p in paths], columns=["path", "site", "y", "case"])
        b = load(table, domain="site", label="y", id="case").samples[1]
        assert (b.y.tolist(), b.ids.tolist()) == ([0, 0, 1, 1], ["case4", "case6", "case5", "case7"])


def test_radiographs_of_one_series_stay_cases_and_labelled_slices_share_a_patient(save, volume):
    fill(save["loose series"], volume, modality="DX")
    assert len(load("a", "b").samples[0].y) == 4 * DEPTH
    fill(save["loose series"], volume)
    Path("a/0/case0-1.dcm").rename("a/1/case0-1.dcm")
    dataset = load("a", "b")
    assert [(len(sample.y), len(set(sample.groups))) for sample in dataset.samples] == [(4 * DEPTH, 4)] * 2
    assert "The labels differ within 1 of 8 DICOM series" in " ".join(dataset.warnings)


def test_hounsfield_units_are_read_as_in_dicom_and_a_time_series_is_named(save, volume):
    fill(save["NIfTI"], lambda case: volume(case).astype(np.int16) * 16 - 1024)
    save["NIfTI"]("a/0/timed", np.stack([volume(9)] * 3), 9)
    dataset = load("a", "b")
    read = dataset.found.standard.slices(dataset.found.pictures[0][0])
    np.testing.assert_allclose(read[::-1].astype(int), volume(0), atol=1)
    assert "'0/timed.nii.gz' holds 3 volumes" in " ".join(map(with_names, dataset.warnings))


def test_masks_are_refused_as_labels_and_skipped_beside_their_images(sites, write):
    a, b = sites()
    write("a/0/a0_mask.png"), write("a/0/segmentation.png"), write("a/0/a2_seg.png")
    Path("a/0/a2.png").rename("a/0/a2_t1.png")
    dataset = load(a, b)
    assert len(dataset.samples[0].y) == 6 and "Skipped 3 masks in a" in " ".join(dataset.warnings)
    table = pd.DataFrame({"path": ["a/0/a0.png", "a/1/a1.png"], "truth": ["0.nii.gz", "1.nii.gz"]})
    with pytest.raises(InputError, match=r"'truth' of Table A names files.*give --masks 'truth'"):
        load(table, table, label="truth")
    write("c/imagesTr/1.png"), write("c/labelsTr/1.png")
    with pytest.raises(InputError, match="c has a folder of masks, 'labelsTr'"):
        load("c", b)


@pytest.mark.parametrize("form", ["loose series", "series in folders", "NIfTI"])
def test_the_remedies_take_whole_volumes(form, save, volume, monkeypatch):
    fill(save[form], volume)
    shown = []
    monkeypatch.setattr(page_pixels, "viewed", lambda *given: shown.append(viewed(*given)) or shown[-1])
    sheet = annoshift.reread(annoshift.diagnose("a", "b"), "sheet.csv", cases=4)
    assert len(sheet.table) == 4 and [one.values.shape for one in shown] == [(DEPTH, 64, 64)] * 4
