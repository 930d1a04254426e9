"""One image file to its standard picture."""

import io

import imagecodecs
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import DataElement, Dataset, uid

from annoshift.read.images.cache import Cache
from annoshift.read.images.files import decode, read_header
from annoshift.read.images.pictures import Standard
from annoshift.read.images.pixels import Unreadable
from annoshift.read.images.viewing import viewed
from annoshift.util.errors import InputError

GREY = np.add.outer(np.arange(64) * 3.0, np.arange(64) * 66 / 63).round().astype(np.uint8)  # 0 to 255


def deep(bits, grey=GREY):
    return np.rint(grey * ((2**bits - 1) / 255)).astype(np.uint16)


def saved(pixels, kind, orientation=None, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation or 1
    Image.fromarray(pixels).save(file, kind, exif=exif, **options)
    return file.getvalue()


def item(**elements):
    data = Dataset()
    data.update(elements)
    return data


def table(first, values, bits=16, stored="<u2"):
    data = Dataset()
    data.add_new("LUTDescriptor", "US", [len(values), first, bits])
    data.add_new("LUTData", "OW", values.astype(stored).tobytes())
    return [data]


def read(path):
    header = read_header(str(path), Cache(None))
    standard = Standard(64, Cache(None))
    found = header if isinstance(header, Unreadable) else standard.survey((header, 0))
    return found if isinstance(found, Unreadable) else standard.slices(found)[0]


def packed(dicom, pixels, bits, syntax, encode, **options):
    return dicom(pixels, bits, syntax, encode(pixels, **options))


SIGNED = (deep(12).astype(int) - 2048).astype(np.int16)
WINDOW = {"WindowCenter": 228, "WindowWidth": 256}  # 100 is black and 355 is white
FORMS = {
    "PNG": lambda d: saved(GREY, "PNG"),
    "12 bits in a PNG": lambda d: saved(deep(12), "PNG"),
    "12 bits in a colour PNG": lambda d: imagecodecs.png_encode(np.dstack([deep(12)] * 3)),
    "16-bit RGBA PNG": lambda d: imagecodecs.png_encode(np.dstack([deep(16)] * 3 + [deep(16) | 65535])),
    "12 bits in a colour TIFF": lambda d: imagecodecs.tiff_encode(
        np.dstack([deep(12)] * 3), photometric="rgb"
    ),
    "the same, compressed": lambda d: imagecodecs.tiff_encode(
        np.dstack([deep(12)] * 3), photometric="rgb", compression="lzw"
    ),
    "turned TIFF": lambda d: saved(np.rot90(deep(16)).copy(), "TIFF", 6),
    "mirrored PNG": lambda d: saved(deep(16)[:, ::-1].copy(), "PNG", 2),
    "DICOM": lambda d: d(GREY),
    **{f"DICOM of {n} bits": lambda d, n=n: d(deep(n), n) for n in (10, 12, 15, 16)},
    "12 bits that claim 16": lambda d: d(deep(12)),
    "signed": lambda d: d(SIGNED, 12),
    "signed, claiming 16": lambda d: d(SIGNED),
    "colour DICOM": lambda d: d(np.dstack([GREY] * 3)),
    "no preamble": lambda d: d(GREY)[132:],
    "implicit": lambda d: d(deep(12), 12, uid.ImplicitVRLittleEndian),
    "deflated": lambda d: d(deep(12), 12, uid.DeflatedExplicitVRLittleEndian),
    "RLE": lambda d: d(deep(12), 12, uid.RLELossless),
    "JPEG 2000": lambda d: packed(
        d, SIGNED, 12, uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode, codecformat="j2k"
    ),
    "JPEG-LS": lambda d: packed(d, deep(12), 12, uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "lossless JPEG": lambda d: packed(
        d, deep(12), 12, uid.JPEGLosslessSV1, imagecodecs.jpeg8_encode, lossless=True, bitspersample=12
    ),
    "signed JPEG-LS": lambda d: d(
        SIGNED, 12, uid.JPEGLSLossless, imagecodecs.jpegls_encode(SIGNED.view(np.uint16) & 4095)
    ),
    "MONOCHROME1": lambda d: d(4095 - deep(12), 12, PhotometricInterpretation="MONOCHROME1"),
    "MONOCHROME1 with its shape": lambda d: d(
        255 - GREY, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "MONOCHROME1 and a window": lambda d: d(355 - deep(8), PhotometricInterpretation="MONOCHROME1", **WINDOW),
    "window": lambda d: d(deep(8) + 100, **WINDOW),
    "two windows": lambda d: d(deep(8) + 100, WindowCenter=[228, 9], WindowWidth=[256, 5]),
    "exact window": lambda d: d(deep(8), WindowCenter=127.5, WindowWidth=255, VOILUTFunction="LINEAR_EXACT"),
    "empty window": lambda d: d(GREY, WindowCenter=None, WindowWidth=0),
    "enhanced": lambda d: d(
        deep(8) + 100, SharedFunctionalGroupsSequence=[item(FrameVOILUTSequence=[item(**WINDOW)])]
    ),
    "rescale": lambda d: d(deep(12) + 1024, RescaleSlope=1, RescaleIntercept=-1024),
    "rescale and window": lambda d: d(
        2 * deep(8) + 400, 12, RescaleSlope=0.5, RescaleIntercept=-100, **WINDOW
    ),
    "negative slope": lambda d: d(255 - GREY, RescaleSlope=-1, RescaleIntercept=255),
    "CT": lambda d: d(deep(12), Modality="CT", RescaleSlope=1, RescaleIntercept=-1024),
    "CT that stores Hounsfield units": lambda d: d(
        deep(12).astype(np.int16) - 1024, Modality="CT", RescaleSlope=1, RescaleIntercept=0
    ),
    "VOI table of 12 bits in 16": lambda d: d(GREY, VOILUTSequence=table(0, deep(12, np.arange(256)))),
    "long VOI table of 8 bits": lambda d: d(deep(8) * 4, VOILUTSequence=table(0, np.arange(1024) // 4, 8)),
    "packed VOI table": lambda d: d(deep(8) * 4, VOILUTSequence=table(0, np.arange(1024) // 4, 8, "u1")),
    "modality table": lambda d: d(265 - deep(8), ModalityLUTSequence=table(10, 257 * np.arange(256)[::-1])),
    "VOI table": lambda d: d(265 - deep(8), VOILUTSequence=table(10, 257 * np.arange(256)[::-1]), **WINDOW),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_picture_is_the_same_in_any_lossless_format(form, write, dicom):
    np.testing.assert_array_equal(read(write("image", FORMS[form](dicom))), GREY)


def test_every_bit_of_deep_colour_counts(write):
    values = np.random.default_rng(0).integers(0, 2**16, (64, 64), dtype=np.uint16)
    colour = write("colour.png", imagecodecs.png_encode(np.dstack([values] * 3)))
    np.testing.assert_array_equal(read(colour), np.rint(values / 257))


def test_a_sigmoid_window_against_the_standard(write, dicom):
    file = write("image", dicom(GREY, WindowCenter=100, WindowWidth=80, VOILUTFunction="SIGMOID"))
    assert np.abs(read(file) - 255 / (1 + np.exp(-4 * (GREY - 100.0) / 80))).max() <= 0.501


def test_dicom_keeps_its_contrast(write, dicom):
    faint = GREY // 8 + 10
    np.testing.assert_array_equal(read(write("image", dicom(deep(12, faint), 12))), faint)


def test_lossy_dicom(write, dicom):
    twelve = packed(dicom, deep(12), 12, uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode, level=95)
    colour = np.dstack([GREY] * 3)
    eight = dicom(
        colour,
        8,
        uid.JPEGBaseline8Bit,
        saved(colour, "JPEG", quality=95),
        PhotometricInterpretation="YBR_FULL_422",
    )
    for content in (twelve, eight):
        assert np.abs(read(write("image", content)) - GREY.astype(int)).max() <= 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda d: d(GREY)[:-100], "is damaged"),
        (lambda d: d(GREY)[:300], "ends before"),
        (lambda d: d(GREY, Rows=10_000, Columns=9_000), "past the limit of 80,000,000"),
        (lambda d: d(GREY, 8, uid.JPEGBaseline8Bit, saved(GREY, "JPEG")[:500]), "cut short"),
        (lambda d: d(GREY[:9], 8, uid.JPEGBaseline8Bit, saved(GREY, "JPEG")), "is damaged"),
        (lambda d: d(GREY, 8, uid.MPEG2MPML, b"film"), "encoding that we don't read"),
    ],
)
def test_bad_dicom_is_named_with_its_cause(content, cause, write, dicom):
    with pytest.raises(InputError, match=rf"knee\.dcm .*{cause}"):
        viewed(str(write("knee.dcm", content(dicom))))


def shown(path):
    return np.array(decode(str(path))[0].image())


def test_real_dicom_against_pydicom(shared):
    from pydicom import dcmread
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    for name in ("MR2_J2KI", "RG3_J2KI", "mlut_18", "vlut_04", "CT_small"):
        data = dcmread(path := shared / "dicom" / f"{name}.dcm")
        theirs = apply_voi_lut(apply_modality_lut(data.pixel_array, data), data)
        sign = -1 if data.PhotometricInterpretation == "MONOCHROME1" else 1
        assert sign * np.corrcoef(shown(path).ravel(), theirs.ravel())[0, 1] > 0.999
    assert shown(shared / "dicom" / "JPEG-LL.dcm").max() == round(278 / 1023 * 255)


@settings(max_examples=400, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    form=st.sampled_from([*FORMS, "JPEG", "BMP"]),
    changes=st.lists(st.tuples(st.integers(0, 900), st.binary(max_size=4), st.booleans()), max_size=4),
    end=st.none() | st.integers(0, 3000),
)
def test_any_bytes_give_a_picture_or_a_cause(write, dicom, form, changes, end):
    content = bytearray(FORMS[form](dicom) if form in FORMS else saved(GREY, form))
    for at, new, inserted in changes:
        content[at : at + (0 if inserted else len(new))] = new
    found = read(write("image", bytes(content[:end])))
    assert isinstance(found, Unreadable) or (found.shape, found.dtype) == ((64, 64), np.uint8)


@pytest.mark.parametrize("negative", [False, True])
def test_padding_is_black_and_sets_no_scale(negative, write, dicom):
    stored, expected = deep(12, 255 - GREY if negative else GREY), GREY.copy()
    stored[20:30, :10], expected[20:30, :10] = 65535, 0
    value = DataElement("PixelPaddingValue", "US", 65535)
    file = dicom(stored, PhotometricInterpretation=f"MONOCHROME{2 - negative}", PixelPaddingValue=value)
    np.testing.assert_array_equal(read(write("image", file)), expected)
