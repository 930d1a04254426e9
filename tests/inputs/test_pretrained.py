"""Other people's encoders, as tiny models with random weights: each is run as it should be, or refused."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from annoshift import InputError
from annoshift.inputs.image import encoders, weights
from annoshift.inputs.image import resnet as images
from annoshift.inputs.pretrained import Pretrained
from annoshift.read.images.cache import digest
from tests.helpers import load_embedded

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION, TEXT = SMALL | {"image_size": 32, "patch_size": 8}, SMALL | {"vocab_size": 9}
T5 = {"vocab_size": 9, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
PICTURES = np.random.default_rng(0).integers(0, 256, (2, 32, 32), dtype=np.uint8)
LEVELS = torch.from_numpy(PICTURES)[:, None].expand(-1, 3, -1, -1) / 255


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(kind, config, without=None):
    """In the folder `own`, with a tokenizer that states no length."""
    architecture = getattr(transformers, kind)
    (model := architecture(architecture.config_class(**config)).eval()).save_pretrained("own")
    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate("_?abcd")}, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, unk_token="?", pad_token="_")
    tokenizer.save_pretrained("own")
    if without:
        state = load_file(file := "own/model.safetensors")
        save_file({key: value for key, value in state.items() if without not in key}, file)
    return model


def of_texts():
    table = pd.DataFrame({"text": ["a b c", "d " * 600], "y": [0, 1]})
    return load_embedded(table, table, label="y", text="text", encoder="own").samples[0].X.to_numpy()


def of_pictures():
    return encoders.choose("own")(PICTURES)


def test_a_masked_autoencoder_sees_every_patch_and_not_what_an_earlier_release_cached():
    model = saved("ViTMAEModel", VISION)
    model.config.mask_ratio = 0.0
    tokens = model(images.to_input(PICTURES, torch.device("cpu"))).last_hidden_state.detach()
    np.testing.assert_allclose(of_pictures(), np.c_[tokens[:, 0], tokens[:, 1:].mean(dim=1)], atol=1e-5)
    np.testing.assert_array_equal(of_pictures(), of_pictures())
    encoder = encoders.choose("own")
    assert encoder.key != digest(3, encoder.name, encoder.sha256, "{}")


def test_a_model_that_draws_at_random_is_refused():
    saved("ViTModel", VISION)
    with pytest.raises(InputError, match="own gives other numbers each time"):
        Pretrained("own", "own", "").checked(torch.rand, "")(3)


@pytest.mark.parametrize(
    ("file", "stated", "given"),
    [
        ("processor_config.json", {"image_mean": [0.1] * 3, "image_std": [0.9] * 3}, (LEVELS - 0.1) / 0.9),
        ("preprocessor_config.json", {"do_normalize": False, "image_mean": [0.1] * 3}, LEVELS),
        ("preprocessor_config.json", {"rescale_factor": 2 / 255}, (2 * LEVELS - 0.5) / 0.5),
    ],
)
def test_pixels_are_scaled_as_the_models_processor_does(file, stated, given):
    expected = saved("ViTModel", VISION)(given).last_hidden_state[:, 0].detach()
    before, stated = encoders.choose("own").key, stated | {"image_processor_type": "ViTImageProcessor"}
    Path("own", file).write_text(json.dumps(stated if "pre" in file else {"image_processor": stated}))
    np.testing.assert_allclose(of_pictures()[:, :16], expected, atol=1e-4)
    assert encoders.choose("own").key != before


def test_a_resnet18_keeps_the_scale_that_timm_saved_with_it():
    Path("own").mkdir()
    Path("own/model.safetensors").symlink_to(file := weights.resnet18_weights())
    config = {"architecture": "resnet18", "pretrained_cfg": {"mean": [0.2] * 3, "std": [0.7] * 3}}
    Path("own/config.json").write_text(json.dumps(config))
    expected = images.trunk(weights.read_state(file))((LEVELS - 0.2) / 0.7).detach()
    np.testing.assert_allclose(of_pictures(), expected, atol=1e-3)
    assert encoders.choose("own").key != encoders.Encoder().key


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("T5ForConditionalGeneration", T5),
        ("T5EncoderModel", T5),
        ("BertForMaskedLM", TEXT | {"max_position_embeddings": 32}),  # which has no pooler
        ("RobertaModel", TEXT | {"max_position_embeddings": 34}),
    ],
)
def test_a_text_is_its_encoders_mean_token(kind, config):
    model = saved(kind, config)
    encoder = model.encoder if config is T5 else model.base_model
    mean = encoder(torch.tensor([[2, 3, 4]])).last_hidden_state.mean(dim=1).detach()
    np.testing.assert_allclose(of_texts()[:1], mean / mean.norm(), atol=1e-5)


@pytest.mark.parametrize(
    ("embed", "model", "cause"),
    [
        (of_texts, ("BertModel", TEXT, "0.output.dense.w"), "lacks weights that it needs: encoder.layer.0"),
        (of_pictures, ("ViTModel", VISION, "cls_token"), "lacks weights that it needs: embeddings.cls_token"),
        (of_texts, ("DPRContextEncoder", TEXT), "is a DPR.* can't embed text"),
        (of_texts, ("ViTModel", VISION), "is a ViTModel, and can't embed text"),
        (of_pictures, ("BertModel", TEXT), "bert is no model of images"),
        (of_pictures, ("Siglip2VisionModel", SMALL), "is a Siglip2VisionModel, and can't embed these"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(embed, model, cause):
    saved(*model)
    with pytest.raises(InputError, match=cause):
        embed()


def test_a_folder_without_a_tokenizer_is_refused():
    saved("BertModel", TEXT)
    for file in Path("own").glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        of_texts()


def test_apples_gpu_gets_one_batch_at_a_time(monkeypatch):
    """With a stand-in for the network, since two real passes at once would abort the process."""
    running, most = [], []

    def network(pictures):
        running.append(1), time.sleep(0.02), most.append(len(running)), running.pop()
        return torch.zeros(len(pictures), 1)

    monkeypatch.setattr(encoders, "_built", lambda encoder: network)
    monkeypatch.setattr(encoders, "best_device", lambda: torch.device("mps"), raising=False)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(encoders.Encoder(), [PICTURES] * 4))
    assert most == [1] * 4
