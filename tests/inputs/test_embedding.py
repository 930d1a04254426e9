"""Domains of images to numbers: encoders, the cache and a cluster."""

import json
import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

from annoshift.inputs.image import embedding as pictures
from annoshift.inputs.image import encoders
from annoshift.inputs.image.weights import resnet18_weights
from annoshift.read.images import files
from annoshift.read.images import pictures as reading
from annoshift.read.images.cache import Cache
from annoshift.util.errors import InputError
from tests.helpers import embed
from tests.helpers import load_embedded as load

STORED = Path(__file__).parents[1] / "stored" / "cache"


@dataclass
class Darker:
    by: int

    @property
    def key(self):
        return f"darker {self.by}"

    def __call__(self, picture):
        return picture // self.by


def values(dataset):
    return np.vstack([sample.X for sample in dataset.samples])


@pytest.fixture
def embedded(monkeypatch):
    """Grows by each picture that goes through a network."""
    seen, call = [], encoders.Encoder.__call__
    monkeypatch.setattr(
        encoders.Encoder, "__call__", lambda self, greys: seen.extend(greys) or call(self, greys)
    )
    return seen


@pytest.mark.parametrize("size", [32, 75, 160])
def test_the_default_encoder_is_the_studys(size, sites):
    sample = load(*sites(2), image_size=size).samples[1]
    expected = embed(sample.pictures.pixels(np.arange(2)), resnet18_weights())
    assert set(sample.X.dtypes) == {np.dtype(np.float32)}
    np.testing.assert_allclose(sample.X, expected, atol=1e-2 if torch.cuda.is_available() else 2e-4)


def test_features_depend_on_the_picture_alone(sites, write, picture, dicom, monkeypatch):
    a, b = sites(20)
    write("a/0/0.png", picture(1))
    write(
        "b/1/z.dcm",
        dicom(65535 - 257 * picture(1).astype(np.uint16), PhotometricInterpretation="MONOCHROME1"),
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = values(load(a, b, cache=False))
    np.testing.assert_array_equal(alone[0], alone[-1])
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    np.testing.assert_array_equal(values(load(a, b, cache=False)), alone)
    assert not Path("cache").exists()


def test_pictures_are_taken_joined_and_transformed_row_for_row(sites):
    a, b = load(*sites()).samples
    some = a.pictures.take(np.array([4, 1, 4])).followed_by([b.pictures])
    assert some.paths == [a.pictures.paths[row] for row in (4, 1, 4)] + b.pictures.paths
    pd.testing.assert_frame_equal(some.embedded(), pd.concat([a.X.iloc[[4, 1, 4]], b.X], ignore_index=True))
    for by in (2, 3):
        expected = encoders.Encoder()(some.pixels(np.arange(9)) // by)
        np.testing.assert_allclose(some.embedded(Darker(by)), expected, atol=1e-3)


def test_the_cache_goes_by_content(sites, write, picture, embedded, monkeypatch):
    first = values(load(*sites()))
    shutil.move("b", "moved")
    with monkeypatch.context() as patch:
        patch.setattr(reading, "decode", None)
        np.testing.assert_array_equal(values(load("a", "moved")), first)
    assert len(embedded) == 12
    write("a/0/a0.png", picture(5))
    assert (values(load("a", "moved")) != first).any(axis=1).tolist() == [True] + [False] * 11
    assert len(embedded) == 13
    load("a", "moved", image_size=48)
    assert len(embedded) == 25


def test_a_large_file_is_decoded_once_and_again_when_it_changes(sites, write, monkeypatch):
    a, b = sites(2)
    noise = np.random.default_rng(0).integers(0, 256, (1100, 1100), dtype=np.uint8)
    write("a/0/large.bmp", noise)
    monkeypatch.setattr(files, "_SETTLED", -1)
    decoded, decode = [], reading.decode
    monkeypatch.setattr(
        reading, "decode", lambda path, *more: decoded.append(Path(path).stem) or decode(path, *more)
    )
    first = load(a, b, image_size=64).samples[0]
    first.pictures.embedded(Darker(2))
    assert decoded.count("large") == 1
    write("a/0/large.bmp", noise // 2)
    assert (load(a, b, image_size=64).samples[0].X != first.X).any(axis=1).tolist() == [False, True, False]


def test_a_file_that_changes_during_a_run_stops_it(sites, write, picture):
    sample = load(*sites()).samples[0]
    write("a/0/a0.png", picture(5))
    with pytest.raises(InputError, match=r"a0\.png no longer gives"):
        sample.pictures.embedded(Darker(2))


@pytest.mark.parametrize("damage", ["empty", "cut", "bit", "swapped"])
def test_a_damaged_cache_is_mended(damage, sites, embedded):
    first = values(load(*sites()))
    files = sorted(path for path in Path("cache").rglob("*") if path.is_file())
    contents = [path.read_bytes() for path in files]
    for at, (path, own) in enumerate(zip(files, contents, strict=True)):
        flipped = own[:-2] + bytes([own[-2] ^ 1]) + own[-1:]
        path.write_bytes({"empty": b"", "cut": own[:-4], "bit": flipped, "swapped": contents[at - 1]}[damage])
    np.testing.assert_array_equal(values(load("a", "b")), first)
    assert [path.read_bytes() for path in files] == contents


def test_the_stored_cache_opens(tmp_path, monkeypatch):
    """Its pictures are synthetic. A change of keys only costs time, but must be made on purpose."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    flags = {"a": "images", "b": "images", "names": "a,b", "image_size": 32}
    fresh = values(load(**flags, cache=False))
    monkeypatch.setattr(reading, "decode", None)
    monkeypatch.setattr(Cache, "put", None)
    np.testing.assert_allclose(values(load(**flags, cache=".")), fresh, atol=1e-3)


def test_local_weights(sites, embedded):
    first = values(load(*sites(2)))
    shutil.copy(resnet18_weights(), "copy.safetensors")
    np.testing.assert_array_equal(values(load("a", "b", encoder=Path("copy.safetensors"))), first)
    assert len(embedded) == 4
    state = load_file("copy.safetensors")
    state["layer3.1.bn2.bias"] += 1
    save_file(state, "copy.safetensors")
    sample = load("a", "b", encoder="copy.safetensors").samples[0]
    np.testing.assert_allclose(
        sample.X, embed(sample.pictures.pixels([0, 1]), Path("copy.safetensors")), atol=1e-2
    )
    assert (sample.X - first[:2]).to_numpy().mean() > 0.1


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "test_convnext=own/model.safetensors", "own"])
def test_timm_encoders_against_timm(name, sites):
    import timm

    architecture = {"own": "test_vit"}.get(name, name.partition("=")[0])
    network = timm.create_model(architecture, pretrained="own" not in name, num_classes=0).eval()
    Path("own").mkdir()
    save_file(network.state_dict(), "own/model.safetensors")
    Path("own/config.json").write_text(json.dumps({"architecture": architecture}))
    sample = load(*sites(2), encoder=name, image_size=160 if name == "own" else 64).samples[0]
    mean, sd = torch.tensor([network.pretrained_cfg[key] for key in ("mean", "std")])[:, :, None, None]
    grey = torch.from_numpy(sample.pictures.pixels([0, 1]))[:, None] / 255
    np.testing.assert_allclose(sample.X, network((grey - mean) / sd).detach(), atol=2e-3)
    assert load("a", "b", encoder=name, image_size=50).samples[0].X.shape == sample.X.shape


class Trap:
    def __reduce__(self):
        return Path("sprung").mkdir, ()


@pytest.mark.parametrize(
    ("encoder", "cause"),
    [
        ("resnet5O", "neither a timm model nor a file.*'resnet50'"),
        ("gone.safetensors", "Can't read the weights file"),
        ("pickle.pth", "never loaded"),
        ("other.safetensors", "Name its timm architecture"),
        ("test_vit=other.safetensors", "doesn't fit test_vit"),
        ("part.safetensors", "doesn't fit resnet18"),
        (torch.nn.Identity(), "takes a name or a file"),
    ],
)
def test_encoders_that_cannot_be_used(encoder, cause, sites):
    Path("pickle.pth").write_bytes(pickle.dumps(Trap()))
    save_file({"weight": torch.zeros(1)}, "other.safetensors")
    save_file({"layer3.1.conv2.weight": torch.zeros(1)}, "part.safetensors")
    with pytest.raises(InputError, match=cause):
        load(*sites(2), encoder=encoder)
    assert not Path("sprung").exists()


def test_a_cluster_equals_one_process_even_if_a_worker_dies(sites, write, cluster, monkeypatch):
    a, b = sites(40)
    write("a/0/empty.png", b"")
    monkeypatch.setattr(pictures, "CHUNK", 3)
    serial = load(a, b, cache=False)

    def progress(step):
        if step.startswith("Embedding the images of b:") and len(cluster.workers) == 2:
            cluster.kill_worker()

    monkeypatch.setattr(encoders, "_built", None)  # so nothing is embedded here
    spread = load(a, b, scheduler=cluster.address, progress=progress)
    assert len(cluster.workers) == 1
    np.testing.assert_array_equal(values(spread), values(serial))
    assert spread.warnings == serial.warnings


def test_a_timm_config_gives_the_models_arguments_and_its_pixels_scale(sites):
    import timm
    from safetensors.torch import save_model

    arguments, scale = {"channels": [8, 8, 16, 16]}, {"mean": [0.2] * 3, "std": [0.7] * 3}
    network = timm.create_model("resnet10t", num_classes=0, **arguments).eval()
    save_model(network, "model.safetensors")
    config = {"architecture": "resnet10t", "model_args": arguments, "pretrained_cfg": scale}
    Path("config.json").write_text(json.dumps(config))
    sample = load(*sites(2), encoder="model.safetensors", image_size=64).samples[0]
    grey = torch.from_numpy(sample.pictures.pixels(np.arange(2)))[:, None].expand(-1, 3, -1, -1) / 255
    np.testing.assert_allclose(sample.X, network((grey - 0.2) / 0.7).detach(), atol=1e-4)


def test_colour_goes_to_dinov2_at_its_own_size_and_hugging_face_names_work(write, picture):
    import transformers

    for number in range(4):
        write(
            f"{'ab'[number // 2]}/{number % 2}/x.png",
            np.dstack([picture([number, k], 84)[:56] for k in range(3)]),
        )
    ours = load("a", "b").samples[0]
    assert ours.pictures.pixels([0]).shape == (1, 56, 84, 3) and ours.X.shape == (2, 768)
    theirs = load("a", "b", encoder="facebook/dinov2-small").samples[0].X
    prepare = transformers.AutoImageProcessor.from_pretrained("facebook/dinov2-small")
    given = prepare(
        list(ours.pictures.pixels([0, 1])), do_resize=False, do_center_crop=False, return_tensors="pt"
    )
    expected = transformers.AutoModel.from_pretrained("facebook/dinov2-small")(**given).pooler_output
    np.testing.assert_allclose(theirs.iloc[:, :384], expected.detach(), atol=1e-3)
    by_timm = load("a", "b", encoder="hf_hub:timm/vit_small_patch14_dinov2.lvd142m").samples[0].X
    np.testing.assert_allclose(by_timm, ours.X.iloc[:, :384], atol=1e-3)
    plain = load("a", "b", encoder="resnet18").samples[0]
    assert np.abs(plain.X - load("a", "b", colour="drop").samples[0].X).to_numpy().mean() > 0.01


def test_a_long_run_is_announced_once(sites, monkeypatch, caplog):
    monkeypatch.setattr("annoshift.inputs.load._TIMED", 4)
    monkeypatch.setattr("annoshift.inputs.load._LONG", 0)
    for _ in range(2):
        load(*sites(), progress=len)
    assert [text.partition(" will take about")[0] for text in caplog.messages] == [
        "Embedding 12 images with resnet18"
    ]


def test_what_is_remembered_goes_by_its_key_and_its_pictures(sites):
    a, b = (sample.pictures for sample in load(*sites(2)).samples)
    asked = [(a, "one"), (a, "one"), (a, "other"), (b, "one")]
    given = [own.remembered(key, bytes([k]).strip) for k, (own, key) in enumerate(asked, ord("A"))]
    assert given == [b"A", b"A", b"C", b"D"]
