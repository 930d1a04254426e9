"""A gap between images that differ, with no correction: by a score that is trained to ignore scanners."""

import zlib

import numpy as np

from annoshift.core.held_out import InvariantScore
from annoshift.engine.fitter import Fitter
from annoshift.engine.models.invariant import invariant_score
from annoshift.inputs.image.scanner.alterations import ALTERATIONS, Coarse
from annoshift.util.progress import Counted

_COPIES, _COPIES_IN_COLOUR = 160, 32  # altered pictures in one share; colour's encoder is slower
_FEWEST = 8
_DRAWN_FROM = 5000


def fit_invariant(fitter: Fitter) -> InvariantScore:
    """Embeds every picture once more in a coarse form, and some of them under each alteration."""
    (a, b), rows, progress = fitter.samples, fitter.rows, fitter.settings.progress
    assert a.pictures is not None and b.pictures is not None
    pictures = a.pictures.followed_by([b.pictures]).take(rows.order)

    def embedding(step: str) -> None:
        progress(
            Counted("Embedding coarse copies", step.done, step.total) if isinstance(step, Counted) else step
        )

    plain = pictures.embedded(Coarse(), embedding).to_numpy()
    colour, keys = pictures.pixels(np.arange(1)).ndim == 4, pictures.keys
    share = max(round((_COPIES_IN_COLOUR if colour else _COPIES) / pictures.slices), _FEWEST)
    candidates = np.unique(keys, return_index=True)[1][:_DRAWN_FROM].tolist()
    chosen = {name: own.copies for name, own in ALTERATIONS.items() if colour or not own.colour}
    changes = []
    for done, (name, copies) in enumerate(chosen.items()):
        progress(Counted("Teaching a score to ignore scanners", done, len(chosen)))
        # By content, so that a run on mostly the same pictures finds most of them in the cache.
        drawn = np.array(sorted(candidates, key=lambda row: zlib.crc32(f"{name} {keys[row]}".encode())))
        some = drawn[: copies * share]
        changes.append(pictures.take(some).embedded(Coarse(name)).to_numpy() - plain[some])
    return invariant_score(plain, changes, fitter.task.scale, rows.y, rows.in_b, fitter.folds)
