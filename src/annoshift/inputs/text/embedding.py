"""Free text to numbers: by its words and their parts, or by a sentence encoder. Neither sees a label."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.domain import Dataset, Notes
from annoshift.core.settings import Settings
from annoshift.inputs.image.embedding import as_inputs
from annoshift.inputs.pretrained import Pretrained
from annoshift.inputs.text.lsa import LEARNT_CHARACTERS, Lsa, NothingShared
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread
from annoshift.util.progress import Counted
from annoshift.util.words import count, quote

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
Embeddings = dict[tuple[str, ...], tuple[NDArray[np.float32], Notes]]  # by all the texts embedded together

_CHUNK, _BATCH = 1024, 32
_MOST_TOKENS = 512


def with_text(dataset: Dataset, settings: Settings, known: Embeddings) -> Dataset:
    """With each text's numbers before any other inputs. Equal texts get equal numbers, in any row."""
    everyone = np.concatenate([sample.texts for sample in dataset.samples if sample.texts is not None])
    codes, distinct = pd.factorize(everyone, sort=True)
    if (texts := tuple(distinct)) not in known:
        known[texts] = _embedded(texts, settings)
    (values, notes), samples = known[texts], []
    ends = np.cumsum([len(sample.y) for sample in dataset.samples])
    for sample, own in zip(dataset.samples, np.split(codes, ends[:-1]), strict=True):
        samples.append(replace(sample, X=as_inputs(values[own], sample.X)))
    return replace(dataset, samples=tuple(samples), notes=(*dataset.notes, *notes))


def _embedded(texts: Sequence[str], settings: Settings) -> tuple[NDArray[np.float32], Notes]:
    notes = Notes()
    settings.progress("Preparing to embed the texts")
    if settings.encoder:
        embed, step = _sentence_encoder(settings.encoder, texts, notes), _CHUNK
    else:  # in large chunks, since each one's distinct words are taken apart anew
        embed, step = _by_terms(texts, settings), len(texts) * LEARNT_CHARACTERS // sum(map(len, texts)) + 1
    parts = []
    for start in range(0, len(texts), step):
        settings.progress(Counted("Embedding the texts", start, len(texts)))
        parts.append(embed(texts[start : start + step]))
    return np.vstack(parts), notes


def _by_terms(texts: Sequence[str], settings: Settings) -> Embed:
    try:
        with one_thread():
            return Lsa(texts)
    except NothingShared:
        raise InputError(
            f"No two texts in {quote(settings.text)} share a word, so it seems to hold ids. Check --text."
        ) from None


def _sentence_encoder(name: str, texts: Sequence[str], notes: Notes) -> Embed:
    """The mean token of a model of Hugging Face's, or of a folder with one."""
    place = str(Path(name).expanduser()) if os.path.isdir(Path(name).expanduser()) else name  # noqa: PTH112
    advice = "Give --encoder a name such as sentence-transformers/all-MiniLM-L6-v2, or a folder with one."
    loaded = Pretrained(quote(name), place, advice)
    import torch
    import transformers

    with loaded.refusing("has no tokenizer that we can load"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(place, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:  # Transformers made up an empty one
        raise loaded.refusal("lacks its tokenizer's files")
    model = loaded.model.encoder if hasattr(loaded.model, "decoder") else loaded.model  # such as T5
    most = min(tokenizer.model_max_length, _MOST_TOKENS)
    if 0 < (positions := getattr(model.config, "max_position_embeddings", 0)) < tokenizer.model_max_length:
        most = min(most, positions - 2)  # RoBERTa and its kin keep two for padding
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token
    maybe_long = (text for text in texts if len(text.encode(errors="replace")) > most - 2)
    if cut := sum(len(tokenizer(text)["input_ids"]) > most for text in maybe_long):
        notes.append(f"The encoder reads {most} tokens, so it misses the end of {count(cut, 'text')}.")

    @torch.inference_mode()
    def mean_token(batch: list[str]) -> torch.Tensor:
        given = tokenizer(batch, padding=True, truncation=True, max_length=most, return_tensors="pt")
        tokens = model(**(given := given.to(loaded.model.device))).last_hidden_state
        return torch.nn.functional.normalize((tokens * given["attention_mask"][..., None]).sum(dim=1)).cpu()

    checked = loaded.checked(mean_token, "text")

    def embed(chunk: Sequence[str]) -> NDArray[np.float32]:
        order = np.argsort(list(map(len, chunk)), kind="stable")
        batches = (
            [chunk[at] for at in order[start : start + _BATCH]] for start in range(0, len(chunk), _BATCH)
        )
        return np.vstack(list(map(checked, batches)))[np.argsort(order)]

    return embed
