"""Free text to numbers: by its words and their parts, or by a sentence encoder. Neither sees a label."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.domain import Dataset, Notes
from annoshift.core.settings import Settings
from annoshift.features import weights
from annoshift.features.images import best_device
from annoshift.util.errors import InputError, require_extra
from annoshift.util.parallel import one_thread
from annoshift.util.progress import Counted
from annoshift.util.words import brief, count, quote

Embed = Callable[[Sequence[str]], NDArray[np.float32]]

_COMPONENTS = 256
_MOST_TERMS = 30_000  # of words, and as many of their parts
_LEARNT_TEXTS, _LEARNT_CHARACTERS = 20_000, 10_000_000  # at most, from which the terms are chosen
_CHUNK, _BATCH = 1024, 32
_MOST_TOKENS = 512


def with_text(dataset: Dataset, settings: Settings) -> Dataset:
    """With each text's numbers before any other inputs. Equal texts get equal numbers, in any row."""
    everyone = np.concatenate([sample.texts for sample in dataset.samples if sample.texts is not None])
    codes, distinct = pd.factorize(everyone, sort=True)
    texts, notes = list(distinct), Notes()
    settings.progress("Preparing to embed the texts")
    embed = (
        _sentence_encoder(settings.encoder, texts, notes) if settings.encoder else _by_terms(texts, settings)
    )
    parts = []
    for start in range(0, len(texts), _CHUNK):
        settings.progress(Counted("Embedding the texts", start, len(texts)))
        parts.append(embed(texts[start : start + _CHUNK]))
    values, samples = np.vstack(parts), []
    ends = np.cumsum([len(sample.y) for sample in dataset.samples])
    for sample, own in zip(dataset.samples, np.split(codes, ends[:-1]), strict=True):
        X = pd.DataFrame(values[own], columns=[f"embedding {k:04d}" for k in range(values.shape[1])])
        samples.append(replace(sample, X=X if sample.X is None else pd.concat([X, sample.X], axis=1)))
    return replace(dataset, samples=tuple(samples), notes=(*dataset.notes, *notes))


def _by_terms(texts: Sequence[str], settings: Settings) -> Embed:
    """Latent semantic analysis of words, pairs of words, and runs of letters, which suit any language."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union
    from sklearn.utils.extmath import randomized_svd

    some = sorted(texts, key=lambda text: zlib.crc32(text.encode(errors="replace")))[:_LEARNT_TEXTS]
    some = some[: np.searchsorted(np.cumsum(list(map(len, some))), _LEARNT_CHARACTERS) + 1]
    shared = {
        "max_features": _MOST_TERMS,
        "sublinear_tf": True,
        "dtype": np.float32,
        "min_df": 1 + (len(some) > 100),
    }
    terms = make_union(
        TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), **shared),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **shared),
    )
    try:
        counts = terms.fit_transform(some)
    except ValueError:
        raise InputError(
            f"No two texts in {quote(settings.text)} share a word, so it seems to hold ids. Check --text."
        ) from None
    with one_thread():
        _, strengths, axes = randomized_svd(counts, _COMPONENTS, n_iter=3, random_state=0)
    axes = np.ascontiguousarray(axes[strengths > 1e-4 * strengths[0]].T)
    return lambda chunk: np.asarray(terms.transform(chunk) @ axes, np.float32)


def _sentence_encoder(name: str, texts: Sequence[str], notes: Notes) -> Embed:
    """A model of Hugging Face's, or a folder with one. No code or pickle from it is run."""
    require_extra("images", "torch", "transformers")
    weights.without_telemetry()
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    place = str(Path(name).expanduser()) if os.path.isdir(Path(name).expanduser()) else name  # noqa: PTH112
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(place, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(place, use_safetensors=True, trust_remote_code=False)
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise InputError(
            f"--encoder {quote(name)} can't be loaded as a sentence encoder ({brief(error)}). Give a name "
            "such as sentence-transformers/all-MiniLM-L6-v2, or a folder with its safetensors weights."
        ) from None
    model, most = model.to(best_device(), torch.float32).eval(), min(tokenizer.model_max_length, _MOST_TOKENS)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    maybe_long = (text for text in texts if len(text.encode(errors="replace")) > most - 2)
    if cut := sum(len(tokenizer(text)["input_ids"]) > most for text in maybe_long):
        notes.append(f"The encoder reads {most} tokens, so it misses the end of {count(cut, 'text')}.")

    def embed(chunk: Sequence[str]) -> NDArray[np.float32]:
        order, found = np.argsort(list(map(len, chunk)), kind="stable"), []
        for start in range(0, len(chunk), _BATCH):
            batch = [chunk[at] for at in order[start : start + _BATCH]]
            given = tokenizer(batch, padding=True, truncation=True, max_length=most, return_tensors="pt")
            with torch.inference_mode():
                tokens = model(**(given := given.to(model.device))).last_hidden_state
                total = (tokens * given["attention_mask"][..., None]).sum(dim=1)
                found.append(torch.nn.functional.normalize(total).cpu().numpy())
        return np.vstack(found)[np.argsort(order)]

    return embed
