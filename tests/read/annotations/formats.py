"""The same masks, written as each format and tool would write them.

Each of `WAYS` takes a folder and masks by rater and case, and gives the files and their keywords.
A format with no place for a rater's name gets a file for each rater.
"""

import json
from itertools import groupby

import nibabel
import numpy as np
import pandas as pd
from PIL import Image
from pycocotools import mask as coco_mask

from annoshift.core.settings import Settings
from annoshift.labels.measure import measure
from annoshift.read.annotations.readings import read_outlines
from annoshift.read.sources import open_one


def read(*files, rater=None, **keywords):
    """The files' readings, their measures with every pair of one case, and the notes."""
    settings, notes = Settings(**keywords), []
    readings = [read_outlines(open_one(file, settings, notes), settings, notes, rater) for file in files]
    ids = [case for own in readings for case in own.ids]
    pairs = [(a, b) for b in range(len(ids)) for a in range(b) if ids[a] == ids[b]]
    return readings, measure(readings, settings, notes, pairs), notes


def save_json(path, document):
    path.write_text(json.dumps(document))
    return path


def save_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def runs(flat):
    """Lengths outside and inside by turns."""
    return [0] * int(flat[0]) + [len(list(own)) for _, own in groupby(flat)]


def strips(mask):
    """Polygons that hold exactly the mask's pixels: a rectangle for each run along a row."""
    for y, row in enumerate(mask):
        for x0, x1 in np.flatnonzero(np.diff(row, prepend=False, append=False)).reshape(-1, 2).tolist():
            yield [[x0, y], [x1, y], [x1, y + 1], [x0, y + 1]]


def brush(mask):
    """Label Studio's packing, with every run as one repeated value."""
    bits = f"{4 * mask.size:032b}{7:05b}" + "1111" * 4
    for inside, own in groupby(mask.ravel().tolist()):
        length = 4 * len(list(own))
        for start in range(0, length, 2**16):
            bits += f"100{min(length - start, 2**16) - 1:016b}{255 * inside:08b}"
    bits += "0" * (-len(bits) % 8)
    return list(int(bits, 2).to_bytes(len(bits) // 8))


def _manifest(suffix, save):
    def write(folder, masks):
        rows = []
        for rater, cases in masks.items():
            for case, mask in cases.items():
                save(mask, folder / (name := f"{case}_{rater}{suffix}"))
                rows.append({"image": f"{case}.png", "rater": rater, "mask": name})
        pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
        return [folder / "manifest.csv"], {"masks": "mask"}

    return write


def _picture(convert, suffix=".png", **options):
    return _manifest(suffix, lambda mask, path: Image.fromarray(convert(mask)).save(path, **options))


def _palette(colours, index):
    def save(mask, path):
        image = Image.fromarray(index(mask).astype(np.uint8))
        image.putpalette(colours)
        image.save(path)

    return _manifest(".png", save)


def _nifti(convert, affine):
    return _manifest(
        ".nii.gz", lambda mask, path: nibabel.Nifti1Image(convert(mask), affine).to_filename(path)
    )


def _polygon_text(text):
    def write(folder, masks):
        rows = [
            {"image": f"{case}.png", "rater": rater, "outline": text(list(strips(mask))) or "[]"}
            for rater, cases in masks.items()
            for case, mask in cases.items()
        ]
        pd.DataFrame(rows).to_csv(folder / "polygons.csv", index=False)
        return [folder / "polygons.csv"], {"masks": "outline"}

    return write


def _coco(segmentation):
    def write(folder, masks):
        files = []
        for rater, cases in masks.items():
            images, annotations = [], []
            for number, (case, mask) in enumerate(cases.items()):
                images.append(dict(id=number, file_name=f"{case}.png", height=len(mask), width=mask.shape[1]))
                if mask.any():
                    annotations.append(dict(image_id=number, category_id=1, segmentation=segmentation(mask)))
            document = dict(images=images, annotations=annotations, categories=[{"id": 1, "name": "Mass"}])
            files.append(save_json(folder / f"{rater}.json", document))
        return files, {}

    return write


def _packed(mask):
    packed = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": packed["size"], "counts": packed["counts"].decode()}


def _label_studio(values):
    def write(folder, masks):
        tasks = {}
        for rater, cases in masks.items():
            for case, mask in cases.items():
                size = {"original_height": mask.shape[0], "original_width": mask.shape[1]}
                result = [
                    dict(id=k, from_name="tag", value=own, **size) for k, own in enumerate(values(mask))
                ]
                task = {"data": {"image": f"/data/upload/3/0a1b2c3d-{case}.png"}, "annotations": []}
                tasks.setdefault(case, task)["annotations"].append({"completed_by": rater, "result": result})
        return [save_json(folder / "project.json", list(tasks.values()))], {}

    return write


def _in_percents(mask):
    polygons = (100 * np.divide(own, mask.shape[::-1]) for own in strips(mask))
    return [{"points": own.tolist(), "polygonlabels": ["Mass"]} for own in polygons]


def _cvat(elements):
    def write(folder, masks):
        for rater, cases in masks.items():
            images = "".join(
                f'<image id="{number}" name="{case}.png" width="{mask.shape[1]}" height="{mask.shape[0]}">'
                f"{elements(mask) if mask.any() else ''}</image>"
                for number, (case, mask) in enumerate(cases.items())
            )
            meta = f"<meta><job><assignee><username>{rater}</username></assignee></job></meta>"
            text = f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{meta}{images}</annotations>'
            (folder / f"{rater}.xml").write_text(text)
        return [folder / f"{rater}.xml" for rater in masks], {}

    return write


def _cvat_mask(mask):
    (top, left), (bottom, right) = np.argwhere(mask).min(axis=0), np.argwhere(mask).max(axis=0) + 1
    lengths = ", ".join(map(str, runs(mask[top:bottom, left:right].ravel())))
    box = f'left="{left}" top="{top}" width="{right - left}" height="{bottom - top}"'
    return f'<mask label="Mass" rle="{lengths}" {box}/>'


def _cvat_polygons(mask):
    texts = (";".join(f"{x:.2f},{y:.2f}" for x, y in own) for own in strips(mask))
    return "".join(f'<polygon label="Mass" points="{text}"/>' for text in texts)


def _prodigy(folder, masks):
    tasks = [
        {
            "image": "data:image/png;base64,AAAA",
            "meta": {"file": f"{case}.png"},
            "spans": [{"label": "Mass", "type": "polygon", "points": own} for own in strips(mask)],
            "answer": "accept",
            "_view_id": "image_manual",
            "_input_hash": number,
            "_annotator_id": rater,
        }
        for rater, cases in masks.items()
        for number, (case, mask) in enumerate(cases.items(), 1)
    ]
    return [save_lines(folder / "prodigy.jsonl", tasks)], {}


WAYS = {
    "png": _picture(lambda mask: mask * np.uint8(255)),
    "png of 0 and 1": _picture(lambda mask: mask.astype(np.uint8)),
    "png of one bit": _picture(lambda mask: mask),
    "png of 16 bits": _picture(lambda mask: mask * np.uint16(65535)),
    "png in red": _picture(lambda mask: mask[..., None] * np.uint8([200, 0, 0])),
    "png by alpha": _picture(lambda mask: mask[..., None] * np.uint8([0, 0, 0, 128])),
    "png on transparent white": _picture(
        lambda mask: np.where(mask[..., None], np.uint8([0, 0, 255, 255]), np.uint8([255, 255, 255, 0]))
    ),
    "palette": _palette([0, 0, 0, 128, 0, 0], lambda mask: mask),
    "palette with black last": _palette([128, 0, 0, 0, 0, 0], lambda mask: ~mask),
    "tiff": _picture(lambda mask: mask.astype(np.float32), ".tif", compression="tiff_lzw"),
    "jpeg": _picture(lambda mask: mask * np.uint8(255), ".jpg", quality=90),
    "nifti from an array": _nifti(lambda mask: mask.astype(np.uint8), np.eye(4)),
    "nifti from itk": _nifti(lambda mask: mask.T[..., None].astype(float), np.diag([-1, -1, 1, 1])),
    "polygon text": _polygon_text(lambda every: "|".join(" ".join(f"{x},{y}" for x, y in p) for p in every)),
    "polygon lists": _polygon_text(json.dumps),
    "coco polygons": _coco(lambda mask: [np.ravel(own).tolist() for own in strips(mask)]),
    "coco runs": _coco(lambda mask: {"size": mask.shape, "counts": runs(mask.ravel("F"))}),
    "coco packed": _coco(_packed),
    "label studio brush": _label_studio(
        lambda m: [{"rle": brush(m), "brushlabels": ["Mass"]}] * int(m.any())
    ),
    "label studio polygons": _label_studio(_in_percents),
    "cvat masks": _cvat(_cvat_mask),
    "cvat polygons": _cvat(_cvat_polygons),
    "prodigy": _prodigy,
}
