"""Stage: the frozen network's features, for the whole archive or for one condition's own images."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from annoshift.features.encoders import BATCH, Encoder, reproducible
from annoshift.features.images import DIMENSIONS, Images
from annoshift.features.weights import resnet18_weights
from annoshift.read.images.cache import Cache, digest
from annoshift.read.images.pictures import threaded
from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.progress import counter
from annoshift.study.storage import read_array, write_array

_CHUNK = 256


def run(params: Params, name: str) -> None:
    images = read_array(layout.IMAGES if name == REFERENCE else layout.degraded(name))
    write_array(layout.features(name), embedded(images, params))
    if len(images):
        print(f"{name}: embedded {len(images):,} images")
    else:
        print(f"{name} leaves the images alone, so it shares A's features")


def embedded(images: Images, params: Params) -> NDArray[np.float32]:
    """Each image is embedded once, however many conditions hold it and however often the run is killed."""
    cache, kind = Cache(layout.EMBEDDINGS), Encoder().key
    keys = [digest(image.shape, image.tobytes()) for image in images]
    features, missing = np.empty((len(images), DIMENSIONS), "<f4"), []
    for row, key in enumerate(keys):
        if stored := cache.get(kind, key):
            features[row] = np.frombuffer(stored, features.dtype)
        else:
            missing.append(row)
    if not missing:
        return features
    encoder, progress = Encoder(file=resnet18_weights(params.weights)), counter("Embedding")
    with reproducible():
        for start in range(0, len(missing), _CHUNK):
            rows = missing[start : start + _CHUNK]
            batches = [images[rows[first : first + BATCH]] for first in range(0, len(rows), BATCH)]
            features[rows] = np.concatenate(threaded(encoder, batches))
            for row in rows:
                cache.put(kind, keys[row], features[row].tobytes())
            progress(start + len(rows), len(missing))
    return features
