"""The pinned weights, the embedding and the stored models, against plain torchvision."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file, save_file
from scipy.special import expit
from torchvision.transforms.functional import normalize

from annoshift.inputs.image.resnet import DIMENSIONS, with_quick_linears
from annoshift.inputs.image.weights import at_usual_scale, resnet18_weights
from annoshift.study.serving import load_predictor, save_fine_tuned, save_frozen
from annoshift.util.errors import InputError
from tests.helpers import embed


@pytest.fixture
def network(weights):
    network = torchvision.models.resnet18()
    network.load_state_dict(load_file(weights))
    return network.eval().requires_grad_(False)


def as_imagenet(images):
    colour = torch.from_numpy(images / 255).float()[:, None].repeat(1, 3, 1, 1)
    return normalize(colour, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("rows", [(), (0,), (7,), (2, 3, 4), (2, 1, 2, 3, 2)])
def test_quick_linear_layers_give_the_plain_product(rows, bias):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(5, 3, bias).requires_grad_(False), torch.randn(5, *rows).movedim(0, -1)
    expected = x.numpy() @ layer.weight.numpy().T + (layer.bias.numpy() if bias else 0)
    np.testing.assert_allclose(with_quick_linears(layer)(x), expected, atol=1e-5, strict=True)


def test_a_local_copy_is_taken_until_one_bit_changes(weights, tmp_path):
    data = bytearray(weights.read_bytes())
    (copy := tmp_path / "copy.safetensors").write_bytes(data)
    assert resnet18_weights(str(copy)) == copy
    data[-1] ^= 1
    copy.write_bytes(data)
    with pytest.raises(InputError, match=r"copy\.safetensors is not the pinned .* Give a copy of https"):
        resnet18_weights(copy)


def test_a_missing_weights_file(tmp_path):
    with pytest.raises(InputError, match=r"Can't read the weights file .*gone"):
        resnet18_weights(tmp_path / "gone")


def test_weights_that_cannot_be_had_are_an_error(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    code = "from annoshift.inputs.image.weights import resnet18_weights; resnet18_weights()"
    done = subprocess.run([sys.executable, "-c", code], env=offline, capture_output=True, text=True)
    assert "InputError: The ImageNet ResNet-18 weights are not cached" in done.stderr


def test_embedding_against_torchvision(weights, network, phantoms):
    third_stage = torch.nn.Sequential(*list(network.children())[:7])
    expected = torch.nn.functional.adaptive_avg_pool2d(third_stage(as_imagenet(phantoms[:10])), 3).flatten(1)
    features = embed(phantoms[:10], weights)
    np.testing.assert_allclose(features, expected, atol=1e-2 if torch.cuda.is_available() else 1e-4)


def test_images_on_another_scale_are_refused(weights, phantoms):
    with pytest.raises(InputError, match="Give grey uint8 images"):
        embed(phantoms / 255, weights)


def test_a_stored_head_predicts_alike_from_files_bytes_and_arrays(weights, phantoms, tmp_path):
    coef, path = np.random.default_rng(0).normal(0, 0.05, DIMENSIONS), tmp_path / "model.safetensors"
    expected = expit(embed(phantoms[:2], weights) @ coef - 0.3)
    save_frozen(path, weights, coef, -0.3)
    Image.fromarray(phantoms[0].astype(np.uint16) * 257).save(file := tmp_path / "deep.png")
    predict = load_predictor(path).predict
    np.testing.assert_allclose(predict(phantoms[:2]), expected, rtol=1e-4)
    forms = [file, str(file), file.read_bytes(), phantoms[0] / 255, np.dstack([phantoms[0]] * 3)]
    np.testing.assert_allclose(predict(forms), expected[0], rtol=1e-4)
    np.testing.assert_allclose(np.concatenate([predict(form) for form in forms]), expected[0], rtol=1e-4)
    assert abs(expected[0] - expected[1]) > 1e-3


def test_a_stored_network_against_torchvision(network, phantoms, tmp_path):
    torch.manual_seed(0)
    network.fc = torch.nn.Linear(512, 2).requires_grad_(False)
    save_fine_tuned(path := tmp_path / "model.safetensors", network.state_dict())
    expected = network(as_imagenet(phantoms[:3])).softmax(1)[:, 1]
    np.testing.assert_allclose(load_predictor(path).predict(phantoms[:3]), expected, atol=1e-3)


def test_files_that_are_no_model_of_ours(weights, tmp_path):
    torch.save({}, pickled := tmp_path / "model.pt")
    for path in (weights, pickled, tmp_path / "gone"):
        with pytest.raises(InputError, match="is not a model that annoshift stored"):
            load_predictor(path)
    notes = {"annoshift": json.dumps({"format": 2, "kind": "frozen", "size": 160})}
    save_file({"head": torch.zeros(1)}, newer := tmp_path / "newer.safetensors", notes)
    with pytest.raises(InputError, match=r"has format 2.*Upgrade"):
        load_predictor(newer)


def test_rescaling_gives_he_sized_weights_and_the_same_outputs(weights, network, phantoms):
    before = network(as_imagenet(phantoms[:3]))
    network.load_state_dict(at_usual_scale(load_file(weights)))
    np.testing.assert_allclose(
        network(as_imagenet(phantoms[:3])), before, atol=0.03
    )  # of about 10: eps stays
    fresh = torchvision.models.resnet18().state_dict()
    for name, weight in network.state_dict().items():
        if weight.ndim == 4:
            assert float(weight.norm() / fresh[name].norm()) == pytest.approx(1, abs=0.05)
