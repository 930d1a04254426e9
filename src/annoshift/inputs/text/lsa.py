"""Latent semantic analysis of words, pairs of words, and runs of letters, which suit any language.

A text has several times as many runs of letters as words. So its runs are never counted: its weights are
kept as a product, texts by words times words by runs, and each distinct word is taken apart only once.
"""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.linalg import qr
from scipy.sparse import block_diag, csr_array, eye_array, hstack

from annoshift.core.arrays import Floats, Ints

LEARNT_CHARACTERS = 10_000_000  # at most, from which the terms and the axes are chosen
_LEARNT_TEXTS = 20_000
_COMPONENTS, _SPARE = 256, 10
_MOST_TERMS = 30_000  # of words and their pairs, and as many runs of letters
# Scripts without spaces, where each character counts as a word: Thai to Burmese, Khmer, Chinese, Japanese.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_TOKEN = re.compile(rf"[^\W_{_UNSPACED}]+|\S")


class NothingShared(Exception):
    """No two texts have a word in common."""


class _Counts(NamedTuple):
    """What some texts hold, with a row for each text."""

    words: list[str]  # the distinct strings between spaces
    of_words: Any
    terms: pd.Index  # a hash for each distinct token, and for each pair of neighbouring tokens
    of_terms: Any


class Lsa:
    """Fitted on a sample of the texts, which their order doesn't change. Call it to embed any texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        from sklearn.feature_extraction.text import CountVectorizer

        some = sorted(texts, key=lambda text: zlib.crc32(text.encode(errors="replace")))[:_LEARNT_TEXTS]
        some = some[: np.searchsorted(np.cumsum(list(map(len, some))), LEARNT_CHARACTERS) + 1]
        counts = _counted(some)
        kept, self._term_weights = _commonest((counts.of_terms > 0).sum(axis=0), len(some))
        self._terms = counts.terms[kept]

        self._letters = CountVectorizer(analyzer="char_wb", ngram_range=(2, 4), dtype=np.float32)
        runs = self._letters.fit_transform(counts.words)
        self._runs, idf = _commonest((counts.of_words > 0).sum(axis=0) @ runs, len(some))
        # Repeats count by their logarithm, as those of terms do, but at the run's mean count in a text.
        usual = np.maximum(counts.of_words.mean(axis=0) @ runs, 1)[self._runs]
        self._run_weights = idf * (1 + np.log(usual)) / usual

        self._axes, embedded = _leading_axes(*self._tf_idf(counts, runs))
        self._known = dict(zip(some, embedded, strict=True))

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        found = {}
        if new := [text for text in texts if text not in self._known]:
            counts = _counted(new)
            left, right = self._tf_idf(counts, self._letters.transform(counts.words))
            found = dict(zip(new, left @ (right @ self._axes), strict=True))
        return np.array([found[text] if text in found else self._known[text] for text in texts], np.float32)

    def _tf_idf(self, counts: _Counts, runs: Any) -> tuple[Any, Any]:
        """Two matrices, whose product has each text's weight for each term and each run."""
        from sklearn.preprocessing import normalize

        places = counts.terms.get_indexer(self._terms)
        terms = _sublinear(counts.of_terms[:, places]) * (self._term_weights * (places >= 0))
        runs = csr_array(runs)[:, self._runs] * self._run_weights
        words = _sublinear(counts.of_words) * np.sqrt(runs.power(2).sum(axis=1))
        left = hstack([normalize(terms), normalize(words)], "csr", np.float32)
        return left, block_diag([eye_array(len(places)), normalize(runs)], "csr", np.float32)


def _counted(texts: Sequence[str]) -> _Counts:
    """In lower case, and with wide digits and narrow kana as the usual ones."""
    plain = [unicodedata.normalize("NFKC", text).lower().encode(errors="replace") for text in texts]
    split = pc.utf8_split_whitespace(pa.array(plain, pa.large_string()))
    text_of_word, words = pc.list_parent_indices(split).to_numpy(), split.flatten().dictionary_encode()
    distinct = words.dictionary.to_pylist()
    hashes = [[zlib.crc32(token.encode()) for token in _TOKEN.findall(word)] for word in distinct]
    in_words = pa.array(hashes, pa.large_list(pa.uint64())).take(words.indices)
    text_of_token, tokens = text_of_word[pc.list_parent_indices(in_words)], in_words.flatten().to_numpy()
    together = text_of_token[:-1] == text_of_token[1:]
    pairs = (tokens[:-1] << 32 | tokens[1:])[together]
    codes, terms = pd.factorize(np.r_[tokens, pairs])

    def table(rows: Ints, columns: Ints, width: int) -> Any:
        return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (len(texts), width))

    of_terms = table(np.r_[text_of_token, text_of_token[1:][together]], codes, len(terms))
    return _Counts(
        distinct, table(text_of_word, words.indices.to_numpy(), len(distinct)), pd.Index(terms), of_terms
    )


def _commonest(holding: Floats, texts: int) -> tuple[Ints, Floats]:
    """From how many texts hold each term: those to keep, and their inverse document frequencies."""
    shared = int((holding >= (2 if texts > 100 else 1)).sum())
    if not shared:
        raise NothingShared
    kept = np.argsort(-holding, kind="stable")[: min(_MOST_TERMS, shared)]
    return kept, 1 + np.log((1 + texts) / (1 + np.minimum(holding[kept], texts)))


def _sublinear(counts: Any) -> Any:
    return csr_array((1 + np.log(counts.data), counts.indices, counts.indptr), counts.shape)


def _leading_axes(left: Any, right: Any) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The leading right singular vectors of `left @ right`, and its rows along them.

    This is scikit-learn's `randomized_svd` with one iteration, which would need the product itself.
    """
    size = min(_COMPONENTS + _SPARE, left.shape[0], right.shape[1])
    rows = np.random.default_rng(0).standard_normal((left.shape[0], size), np.float32)
    rows = qr(left @ (right @ (right.T @ (left.T @ rows))), mode="economic")[0]
    basis = qr(right.T @ (left.T @ rows), mode="economic")[0]
    rows = left @ (right @ basis)
    variances, turn = np.linalg.eigh(rows.T.astype(float) @ rows)
    turn = turn[:, variances > 1e-8 * variances[-1]][:, ::-1][:, :_COMPONENTS].astype(np.float32)
    return basis @ turn, rows @ turn
