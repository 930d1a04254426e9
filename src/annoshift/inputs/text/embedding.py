"""Free text to numbers: by its words and their parts, or by a sentence encoder. Neither sees a label."""

from __future__ import annotations

import os
import unicodedata
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from annoshift.core.domain import Dataset, Notes
from annoshift.core.settings import Settings
from annoshift.inputs.image.embedding import as_inputs
from annoshift.inputs.pretrained import Pretrained
from annoshift.util.errors import InputError
from annoshift.util.parallel import one_thread
from annoshift.util.progress import Counted
from annoshift.util.words import count, quote

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
Embeddings = dict[tuple[str, ...], tuple[NDArray[np.float32], Notes]]  # by all the texts embedded together

_COMPONENTS = 256
_MOST_TERMS = 30_000  # of words, and as many of their parts
_LEARNT_TEXTS, _LEARNT_CHARACTERS = 20_000, 10_000_000  # at most, from which the terms are chosen
_CHUNK, _BATCH = 1024, 32
_MOST_TOKENS = 512
# Scripts without spaces, where each character counts as a word: Thai to Burmese, Khmer, Chinese, Japanese.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = rf"[^\W_{_UNSPACED}]+|\S"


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
    embed = (
        _sentence_encoder(settings.encoder, texts, notes) if settings.encoder else _by_terms(texts, settings)
    )
    parts = []
    for start in range(0, len(texts), _CHUNK):
        settings.progress(Counted("Embedding the texts", start, len(texts)))
        parts.append(embed(texts[start : start + _CHUNK]))
    return np.vstack(parts), notes


def _by_terms(texts: Sequence[str], settings: Settings) -> Embed:
    """Latent semantic analysis of words, pairs of words, and runs of letters, which suit any language."""
    from scipy.sparse import hstack
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    some = sorted(texts, key=lambda text: zlib.crc32(text.encode(errors="replace")))[:_LEARNT_TEXTS]
    some = some[: np.searchsorted(np.cumsum(list(map(len, some))), _LEARNT_CHARACTERS) + 1]
    counter = partial(CountVectorizer, dtype=np.float32, preprocessor=_plain)
    least = 1 + (len(some) > 100)  # texts that hold a term
    words = counter(token_pattern=_WORD, ngram_range=(1, 2), max_features=_MOST_TERMS, min_df=least)
    letters = counter(analyzer="char_wb", ngram_range=(2, 4))

    def runs(chunk: Sequence[str], count_runs: Callable[[Any], Any]) -> Any:
        """No run crosses a space, so each distinct word is taken apart only once."""
        in_texts = (between_spaces := counter(tokenizer=str.split, token_pattern=None)).fit_transform(chunk)
        return in_texts @ count_runs(between_spaces.get_feature_names_out())

    try:
        counts = [words.fit_transform(some), runs(some, letters.fit_transform)]
    except ValueError:
        raise InputError(
            f"No two texts in {quote(settings.text)} share a word, so it seems to hold ids. Check --text."
        ) from None
    holding = np.bincount(counts[1].indices)
    kept = np.argsort(-holding, kind="stable")[: min(_MOST_TERMS, (holding >= least).sum())]
    counts[1] = counts[1][:, kept]
    weighers = [TfidfTransformer(sublinear_tf=True).fit(own) for own in counts]

    def weighed(counts: Sequence[Any]) -> Any:
        return hstack([weigher.transform(own) for weigher, own in zip(weighers, counts, strict=True)], "csr")

    with one_thread():
        _, strengths, axes = randomized_svd(learnt := weighed(counts), _COMPONENTS, n_iter=1, random_state=0)
    axes = np.ascontiguousarray(axes[strengths > 1e-4 * strengths[0]].T)
    known = dict(zip(some, learnt @ axes, strict=True))

    def embed(chunk: Sequence[str]) -> NDArray[np.float32]:
        found = {}
        if new := [text for text in chunk if text not in known]:
            terms = weighed([words.transform(new), runs(new, letters.transform)[:, kept]])
            found = dict(zip(new, terms @ axes, strict=True))
        return np.array([found[text] if text in found else known[text] for text in chunk], np.float32)

    return embed


def _plain(text: str) -> str:
    """In lower case, and with wide digits and narrow kana as the usual ones."""
    return unicodedata.normalize("NFKC", text).lower()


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
