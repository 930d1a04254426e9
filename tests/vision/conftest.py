import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def weights():
    from annoshift.features.weights import resnet18_weights

    return resnet18_weights()


@pytest.fixture(scope="session")
def phantoms():
    """Twelve synthetic radiographs."""
    from annoshift.study.phantoms import draw_phantoms

    return draw_phantoms(6, seed=1)[0]


@pytest.fixture
def folder_of(tmp_path):
    """Writes small images under the given names, and returns their folder."""

    def write(*names):
        for name in names:
            path = tmp_path / "images" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.zeros((4, 4), np.uint8)).save(path, "PNG")
        return tmp_path / "images"

    return write
