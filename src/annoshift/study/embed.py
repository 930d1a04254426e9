"""Stage: the frozen network's features, for the whole archive or for one condition's own images."""

from __future__ import annotations

import numpy as np

from annoshift.study import layout
from annoshift.study.params import REFERENCE, Params
from annoshift.study.progress import counter
from annoshift.study.storage import read_array, write_array


def run(params: Params, name: str) -> None:
    images = read_array(layout.IMAGES if name == REFERENCE else layout.degraded(name))
    if not len(images):
        write_array(layout.features(name), np.empty((0, 0), np.float32))
        print(f"{name} leaves the images alone, so it shares A's features")
        return
    from annoshift.features.images import embed
    from annoshift.features.weights import resnet18_weights

    write_array(layout.features(name), embed(images, resnet18_weights(params.weights), counter("Embedding")))
    print(f"{name}: embedded {len(images):,} images")
