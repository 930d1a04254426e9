"""Mask files: classes, spacing, orientation, and what is refused."""

import io

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from annoshift import InputError
from annoshift.labels.outlines import agreement, numbers
from annoshift.read.annotations.masks import read_mask
from annoshift.read.images.files import decode
from tests.read.annotations.formats import read

Y, X = np.mgrid[:48, :64]
DISC = np.hypot(Y - 20, X - 24) < 12
SQUARE = (abs(Y - 36) < 5) & (abs(X - 50) < 5)
WHITE = DISC * np.uint8(255)


@pytest.fixture
def manifest(write):
    """Writes these masks, and lists them as different cases unless the columns say otherwise."""

    def table(*masks, suffix=".png", **columns):
        files = [write(f"m{k}{suffix}", mask).name for k, mask in enumerate(masks)]
        return pd.DataFrame({"mask": files, **columns})

    return table


def sizes(table, **keywords):
    return [own.size for own in read(table, masks="mask", **keywords)[1].numbers]


def test_positive_picks_a_class_by_its_number_or_colour(write, manifest):
    numbered = (DISC + 2 * SQUARE).astype(np.uint8)
    coloured = np.uint8([[0, 0, 0], [255, 0, 0], [0, 128, 0]])[numbered]
    palette = Image.fromarray(numbered)
    palette.putpalette([0, 0, 0, 255, 0, 0, 0, 128, 0])
    palette.save("palette.png")
    write("grey.png", numbered), write("colour.png", coloured)
    for file, name in (("grey", "2"), ("colour", "#008000"), ("palette", "2"), ("palette", "#008000")):
        np.testing.assert_array_equal(read_mask(f"{file}.png", [name]).whole(), SQUARE)
    table = manifest(numbered, DISC.astype(np.uint8))
    assert sizes(table, positive="2") == [SQUARE.sum(), 0]
    _, measured, notes = read(table, masks="mask")
    assert measured.numbers[0].size == (DISC | SQUARE).sum() and "2 classes" in str(notes)
    with pytest.raises(InputError, match=r"Table A has the class '3'.*classes are '1' and '2'"):
        sizes(table, positive="3")


def test_a_white_class_is_found_also_where_it_is_alone(write, manifest):
    colours = np.uint8([[0, 0, 0], [255, 0, 0], [255, 255, 255]])
    masks = [(DISC + 2 * SQUARE).astype(np.uint8), SQUARE * np.uint8(2)]
    assert sizes(manifest(*(colours[own] for own in masks)), positive="#FFFFFF") == [SQUARE.sum()] * 2
    (alone := Image.fromarray(masks[1])).putpalette(colours.tobytes())
    alone.save("palette.png")
    np.testing.assert_array_equal(read_mask("palette.png", ["2"]).whole(), SQUARE)


def test_a_number_for_each_of_many_lesions_is_no_blur(write):
    cells = np.kron(np.arange(1, 256).reshape(15, 17), np.pad(np.ones((3, 3), int), 1))
    assert numbers(read_mask(write("cells.png", cells.astype(np.uint8))))[:3] == (True, 255, 255 * 9)


def test_one_beside_255_is_read_unless_it_could_mean_two_things(manifest):
    table = manifest(DISC.astype(np.uint8), WHITE)
    assert sizes(table) == sizes(table, positive="1,255") == [DISC.sum()] * 2
    for positive in ("1", "255"):
        with pytest.raises(InputError, match=r"m0.png has 0 and 1, but .*m1.png has 0 and 255"):
            sizes(table, positive=positive)
    ignored = manifest((DISC + 255 * SQUARE).astype(np.uint8))
    assert sizes(ignored, positive="1") == [DISC.sum()]
    with pytest.raises(InputError, match=r"m0.png has both 1 and 255"):
        sizes(ignored)


def test_a_rater_with_another_code_for_the_class_has_not_missed_it(manifest):
    table = manifest(DISC * np.uint8(2), DISC * np.uint8(3), rater=["Ann", "Bob"])
    with pytest.raises(InputError, match=r"Bob never draws '2'.*'3' in .*m1.png"):
        sizes(table, positive="2")
    assert sizes(table, positive="2", negative="3") == [DISC.sum(), 0]


def test_palettes_that_number_a_colour_differently_are_refused(write):
    for name, colours in (("a.png", [255, 0, 0, 0, 255, 0]), ("b.png", [0, 255, 0, 255, 0, 0])):
        image = Image.fromarray((DISC + 2 * SQUARE).astype(np.uint8))
        image.putpalette([0, 0, 0, *colours])
        image.save(name)
    table = pd.DataFrame({"mask": ["a.png", "b.png"]})
    assert sizes(table, positive="#ff0000") == [DISC.sum(), SQUARE.sum()]
    with pytest.raises(InputError, match="has another number in"):
        sizes(table, positive="1")


def test_black_on_white_is_not_taken_for_a_huge_lesion(manifest):
    table = manifest(255 - WHITE, np.full_like(WHITE, 255))
    assert sizes(table, positive="0") == [DISC.sum(), 0]
    with pytest.raises(InputError, match=r"m0.png is outlined all along its edge.*--positive"):
        sizes(table)


def _through_jpeg(values, quality):
    Image.fromarray(values).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("quality", [50, 75, 95])
def test_jpeg_ripples_are_undone_even_in_a_png(quality, manifest):
    _, measured, notes = read(manifest(_through_jpeg(WHITE, quality)), masks="mask")
    assert measured.numbers[0][:3] == (True, 1, DISC.sum()) and "JPEG" in str(notes)


def test_an_antialiased_edge_is_read_at_half(write):
    fine = np.hypot(*np.mgrid[-96:96, -96:96] + 0.5) < 60
    smooth = (255 * fine.reshape(48, 4, 48, 4).mean(axis=(1, 3))).round().astype(np.uint8)
    np.testing.assert_array_equal(
        read_mask(write("m.png", smooth)).whole(), np.hypot(*np.mgrid[-24:24, -24:24] + 0.5) < 15
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("blurred.png", gaussian_filter(WHITE, 1.5)),
        ("faint.png", gaussian_filter(WHITE // 3, 1.5)),
        ("probabilities.tif", gaussian_filter(DISC.astype(np.float32), 2)),
        ("votes.tif", (DISC + 0.5 * SQUARE).astype(np.float32)),
        ("ones.jpg", DISC.astype(np.uint8)),
        ("classes.jpg", WHITE + SQUARE * np.uint8(40)),
        ("colours.jpg", DISC[..., None] * np.uint8([255, 0, 0])),
        ("photograph.png", np.random.default_rng(1).integers(0, 256, DISC.shape, np.uint8)),
    ],
)
def test_soft_masks_are_refused_by_name(name, values, write):
    with pytest.raises(InputError, match=f"{name} has (soft or blurred values|colours that blend)"):
        read_mask(write(name, values))


@pytest.mark.parametrize(("shape", "cause"), [((24, 32), "size"), ((64, 48), "orientation")])
def test_a_mask_must_fit_its_image(shape, cause, write, manifest):
    write("scan.png", np.zeros(shape, np.uint8))
    with pytest.raises(
        InputError, match=f"m0.png is 64 × 48, but its image is {shape[1]} × {shape[0]}.*{cause}"
    ):
        sizes(manifest(WHITE, image=["scan.png"]))


def test_two_masks_of_a_case_must_fit_each_other(manifest):
    with pytest.raises(InputError, match=r"m1.png is 32 × 24, but .*m0.png, of the same case, is 64 × 48"):
        sizes(manifest(WHITE, WHITE[::2, ::2], case=[1, 1], rater=["Ann", "Bob"]))


def test_one_raters_flipped_masks_are_noticed(manifest):
    discs = [np.roll(WHITE, -k, axis=1) for k in range(5)]
    flipped = [disc[:, ::-1] for disc in discs]
    table = manifest(*discs, *flipped, case=[*range(5)] * 2, rater=["Ann"] * 5 + ["Bob"] * 5)
    with pytest.raises(InputError, match=r"Bob's masks, such as .*m5.png, only fit Ann's when flipped left"):
        sizes(table)


def test_a_blank_is_a_miss_or_unread_as_the_user_says(manifest):
    table = manifest(WHITE, WHITE).assign(mask=["m0.png", None])
    assert sizes(table, blank="negative") == [DISC.sum(), 0] and sizes(table, blank="drop") == [DISC.sum()]
    with pytest.raises(InputError, match=r"blank in row 2.*--blank negative"):
        sizes(table)


def test_a_file_for_each_lesion_is_one_reading_but_two_readings_are_not(manifest):
    _, measured, _ = read(manifest(WHITE, SQUARE, case=[1, 1]), masks="mask")
    assert [own[:3] for own in measured.numbers] == [(True, 2, (DISC | SQUARE).sum())]
    with pytest.raises(InputError, match="mostly overlap"):
        sizes(manifest(WHITE, np.roll(WHITE, 2), case=[1, 1]))
    with pytest.raises(InputError, match="different images"):
        sizes(manifest(WHITE, SQUARE, patient=[1, 1], image=["left.png", "right.png"]), id="patient")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.png", b"", "is empty"),
        ("words.png", b"no picture", "is no image"),
        ("cut.nii.gz", b"\x1f\x8b\x08", "is damaged"),
        ("specks.png", np.tile(np.uint8([[1, 0], [0, 0]]), (80, 80)), "has 6,400 separate parts"),
    ],
)
def test_a_bad_file_is_named(name, content, cause, write):
    write(name, content)
    with pytest.raises(InputError, match=f"{name} {cause}"):
        sizes(pd.DataFrame({"mask": [name]}))
    with pytest.raises(InputError, match=r"row 1, has 'absent\.png' for --masks"):
        sizes(pd.DataFrame({"mask": ["absent.png"]}))


# A volume of 6 slices, 10 rows and 12 columns as a viewer shows it, which any flip would change.
VOLUME = np.zeros((6, 10, 12), np.uint8)
VOLUME[1:3, 2:5, 1:5], VOLUME[4, 7:9, 8:11] = 1, 2
SPACING = 2.5, 0.5, 0.8
VOXEL = np.prod(SPACING)
AFFINE = np.array([[-0.8, 0, 0, 10], [0, -0.5, 0, 20], [0, 0, -2.5, 30], [0, 0, 0, 1]])


def nifti(name, volume=VOLUME, affine=AFFINE, turn=None):
    image = nibabel.Nifti1Image(volume.T, affine)
    (image.as_reoriented(np.array(turn)) if turn else image).to_filename(name)
    return name


def test_a_volume_is_turned_by_its_header_as_its_image_is(write):
    image = nifti("scan.nii", VOLUME * 100, turn=[[0, -1], [1, 1], [2, -1]])
    shown = np.stack([own.values for own in decode(image)]) > 0
    plain, turned = nifti("a.nii.gz"), nifti("b.nii.gz", turn=[[2, -1], [0, 1], [1, -1]])
    for mask in (plain, turned):
        outline = read_mask(mask, image=image)
        np.testing.assert_array_equal(outline.whole(), shown)
        assert numbers(outline)[1:4] == (2, pytest.approx(30 * VOXEL), "mm³")
    assert agreement(read_mask(plain), read_mask(turned))[:2] == pytest.approx((1, 0), abs=1e-5)
    assert numbers(read_mask(turned, ["2"])).size == pytest.approx(6 * VOXEL)


@pytest.mark.parametrize("affine", [np.eye(4), AFFINE * [-1, 1, 1, 1], AFFINE + np.eye(4, k=3) * 1.6])
def test_a_volume_that_lies_elsewhere_than_its_image_is_refused(affine, write):
    with pytest.raises(
        InputError, match=r"mask\.nii has another orientation, origin or spacing than its image"
    ):
        read_mask(nifti("mask.nii", affine=affine), image=nifti("scan.nii"))


def test_scaled_and_soft_nifti_values(write):
    scaled = nibabel.Nifti1Image(VOLUME.T.astype(float), AFFINE, dtype=np.int16)  # 1 is stored as 1.00002
    scaled.header.set_xyzt_units("micron")
    scaled.to_filename("scaled.nii")
    assert numbers(read_mask("scaled.nii", ["1"])).size == pytest.approx(24 * VOXEL / 1e9)
    with pytest.raises(InputError, match=r"soft\.nii has soft"):
        read_mask(nifti("soft.nii", gaussian_filter(VOLUME / 2, 0.7)))


def test_a_tiff_stack_has_imagejs_spacing_and_no_other(write):
    first, *rest = map(Image.fromarray, VOLUME)
    options = {"save_all": True, "append_images": rest, "x_resolution": 1 / 0.8, "y_resolution": 1 / 0.5}
    first.save("imagej.tif", description="ImageJ=1.54\nunit=mm\nspacing=2.5\n", **options)
    first.save("plain.tif", resolution_unit=3, **options)
    assert numbers(read_mask("imagej.tif"))[1:4] == (2, pytest.approx(30 * VOXEL), "mm³")
    assert numbers(read_mask("plain.tif"))[1:4] == (2, 30, "voxels")
    with pytest.raises(
        InputError, match=r"imagej.tif gives sizes in mm³, but .*plain.tif in voxels|in voxels, but"
    ):
        sizes(pd.DataFrame({"mask": ["imagej.tif", "plain.tif"]}))
    table = pd.DataFrame({"mask": ["imagej.tif", "plain.tif"], "pixel_mm": 2, "slice_mm": 3})
    assert sizes(table) == pytest.approx([30 * VOXEL, 30 * 12])


def test_a_picture_takes_its_spacing_from_a_dicom_image(write, dicom, manifest):
    write("scan.dcm", dicom(WHITE, Modality="DX", ImagerPixelSpacing=[0.2, 0.1]))
    assert sizes(manifest(WHITE, image=["scan.dcm"])) == pytest.approx([DISC.sum() * 0.02])


@pytest.fixture
def series(write, dicom):
    """The CT slices that `AFFINE` describes, in the folder `ct`."""
    from pydicom import dcmread

    about = {"Modality": "CT", "SOPClassUID": "1.2.840.10008.5.1.4.1.1.2", "SliceThickness": 2.5}
    about |= dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"), "1.2")
    about |= dict.fromkeys(("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "StudyID"), "")
    about |= dict.fromkeys(("AccessionNumber", "StudyDate", "StudyTime"), "")
    about |= {"PixelSpacing": [0.5, 0.8], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    places = [
        {"ImagePositionPatient": [-10, -20, 30 - 2.5 * k], "SOPInstanceUID": f"1.3.{k}"} for k in range(6)
    ]
    return [
        dcmread(write(f"ct/{9 - k}.dcm", dicom(VOLUME[k], **about, **own))) for k, own in enumerate(places)
    ]


def seg(name, images, labels, kind="BINARY"):
    import highdicom
    from pydicom.sr.coding import Code

    code = Code("4147007", "SCT", "Mass")
    names = ["Tumour", "Node"]
    segments = [
        highdicom.seg.SegmentDescription(k, own, code, code, "MANUAL") for k, own in enumerate(names, 1)
    ]
    highdicom.seg.Segmentation(images, labels, kind, segments, "1.4", 1, "1.5", 1, *"abcd").save_as(name)
    return name


@pytest.mark.filterwarnings("ignore:The string")
@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_dicom_seg_is_placed_by_its_positions(kind, series):
    both, node = seg("both.dcm", series, VOLUME, kind), seg("node.dcm", series, VOLUME & 2, kind)
    np.testing.assert_array_equal(read_mask(both, image="ct").whole(), VOLUME > 0)
    np.testing.assert_array_equal(read_mask(both, ["Node"], "ct").whole(), VOLUME == 2)
    np.testing.assert_array_equal(read_mask(nifti("a.nii"), image="ct").whole(), VOLUME > 0)
    assert numbers(read_mask(both, ["1"]))[1:4] == (1, pytest.approx(24 * VOXEL), "mm³")
    # The format leaves out empty slices, so these files start at different ones.
    assert agreement(read_mask(both), read_mask(node)).dice == pytest.approx(2 * 6 / 36)
    assert agreement(read_mask(node), read_mask("a.nii")).dice == pytest.approx(2 * 6 / 36)
    assert agreement(read_mask(both), read_mask(seg("none.dcm", series, VOLUME * 0, kind))).dice == 0
    with pytest.raises(InputError, match=r"9\.dcm is DICOM CT, not SEG"):
        read_mask("ct/9.dcm")


@pytest.mark.filterwarnings("ignore:The string")
def test_dicom_seg_that_states_no_spacing_is_not_given_a_wrong_one(series):
    from pydicom import dcmread

    for name, labels in (("one.dcm", VOLUME & 2), ("apart.dcm", VOLUME * (np.arange(6) > 1)[:, None, None])):
        data = dcmread(seg(name, series, labels.astype(np.uint8)))
        del data.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices
        data.save_as(name)
    assert numbers(read_mask("one.dcm")).size == pytest.approx(6 * VOXEL)
    with pytest.raises(InputError, match=r"apart\.dcm has gaps between its slices"):
        read_mask("apart.dcm")


@pytest.mark.filterwarnings("ignore:The string")
def test_dicom_seg_of_a_radiograph_has_no_positions(series):
    image = series[0]
    del image.ImagePositionPatient, image.ImageOrientationPatient, image.FrameOfReferenceUID
    image.SOPClassUID, image.Modality = "1.2.840.10008.5.1.4.1.1.1.1", "DX"
    outline = read_mask(seg("flat.dcm", [image], VOLUME.max(axis=0)), ["Node"])
    np.testing.assert_array_equal(outline.whole(), VOLUME[4] == 2)
