"""The sites' images, read once for all three gaps: whole, and as windows around their lesions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from annoshift.core.arrays import Bools, Floats, Ints
from annoshift.core.domain import Notes, Sample
from annoshift.core.settings import Settings
from annoshift.engine.models.folds import joined
from annoshift.inputs.image.embedding import Files
from annoshift.inputs.image.encoders import Encoder, choose, default
from annoshift.inputs.image.resnet import Images
from annoshift.questions.outlines.numbers import Outlined
from annoshift.questions.outlines.sites.windows import Frame, Window
from annoshift.questions.reread.design import random_keys
from annoshift.read.annotations.outline import Outline
from annoshift.read.images.files import decode
from annoshift.read.images.pictures import Picture
from annoshift.read.images.rows import with_images
from annoshift.read.images.survey import survey
from annoshift.read.sources import Source
from annoshift.util.errors import InputError, require_extra
from annoshift.util.parallel import threaded
from annoshift.util.words import count

MOST_WINDOWS = 400  # of a site, which bounds the time and the memory
_GLANCED = 50  # outlines whose grids show how large the images and their pixels are


class SiteImages:
    """Only the readable images are kept. `rows` has, by site, their rows of `outlined.readings`."""

    def __init__(
        self, outlined: Outlined, sources: Sequence[Source], settings: Settings, notes: Notes
    ) -> None:
        require_extra("images", "PIL", "platformdirs", "safetensors", "torch", "torchvision")
        self.outlined, self.settings, self.notes = outlined, settings, notes
        self.encoder = choose(settings.encoder) if settings.encoder else None
        if self.encoder and self.encoder.name != Encoder().name:
            raise InputError(
                "Outlines are compared by a ResNet-18. Give --encoder a file of its weights, or leave it out."
            )
        listed = list(map(self._listed, sources))
        self._about_whole_images: Notes = []
        # With a label of its own for each row, a series' slices stay the cases that they were outlined as.
        labels = [source.given["row"].to_numpy(float) for source in listed]
        found = survey(listed, labels, settings, self._about_whole_images)
        self.rows = {source.name: source.given["row"].to_numpy(int) for source in found.sources}
        self._standard, self._pictures = found.standard, dict(zip(self.rows, found.pictures, strict=True))
        samples = with_images(list(map(self._sample, found.sources)), found, settings, notes)
        self._samples = {sample.name: sample for sample in samples}
        for source in listed:
            if lost := len(source.given["row"]) - len(self.rows[source.name]):
                notes.append(f"The model leaves out {count(lost, 'unreadable image')} of {source.name}.")

    def embedded(self, name: str) -> Sample:
        """A site's whole images as the inputs of a label."""
        if self._samples[name].X is None:
            self.notes.extend(self._about_whole_images)
            encoder = self.encoder or default(self._standard.colour)
            files = Files(name, tuple(self._pictures[name]), self._standard, encoder, self.settings.scheduler)
            inputs = files.embedded(progress=self.settings.progress)
            self._samples[name] = replace(self._samples[name], X=inputs, pictures=files)
        return self._samples[name]

    def windows(self, names: Sequence[str]) -> tuple[list[Window], Bools, Ints]:
        """Of two sites' outlined cases: the windows, whether each is B's, and its patient."""
        cases = pd.concat(map(self._outlined_cases, names), ignore_index=True)
        frame = self._frame(cases)

        def window(at: int) -> Window | None:
            outline, picture = self.outlined.outlines[cases["row"][at]](), cases["picture"][at]
            mask = outline.whole()
            return (
                frame.cut(self._levels(picture), mask, self._pixel(outline).tolist()) if mask.any() else None
            )

        cut = threaded(window, range(len(cases)))
        windows, kept = [own for own in cut if own], np.array([own is not None for own in cut])
        if unseen := len(cut) - len(windows):
            self.notes.append(
                f"The gap in size leaves out {count(unseen, 'outline')}, too small or large for the model."
            )
        patients = joined(*(pd.factorize(cases[column])[0] for column in ("patient", "copy")))
        return windows, (cases["name"] == names[1]).to_numpy()[kept], pd.factorize(patients[kept])[0]

    def _listed(self, source: Source) -> Source:
        """With the roles that `survey` goes by. It looks for patients itself, unless the table names some."""
        own = self.outlined.readings[self.outlined.readings["name"] == source.name]
        paths = own["image"].fillna("?").tolist()
        patients = own["patient"].tolist() if (own["patient"] != own["case"]).any() else None
        names = [Path(path).name for path in paths]
        return source.having(path=paths, name=names, row=own.index.tolist(), group=patients)

    def _sample(self, source: Source) -> Sample:
        own = self.outlined.readings.loc[self.rows[source.name]]
        patients = source.given.get("group", own["patient"]).to_numpy(object)
        patients = np.where(pd.isna(patients), own["patient"], patients)
        return Sample(
            source.name, None, own["found"].to_numpy(float), patients, ids=own["case"].to_numpy(object)
        )

    def _outlined_cases(self, name: str) -> pd.DataFrame:
        """All, or a random sample, in an order that doesn't depend on that of the site's rows."""
        sample, pictures = self._samples[name], self._pictures[name]
        own = self.outlined.readings.loc[self.rows[name]].reset_index(names="row")
        own = own.assign(
            patient=sample.groups,
            copy=sample.copies,
            picture=pd.Series(pictures, dtype=object),
            key=random_keys([picture.key for picture in pictures], self.settings.seed),
        )
        return own[own["found"]].sort_values(["key", "size"])[:MOST_WINDOWS]

    def _frame(self, cases: pd.DataFrame) -> Frame:
        some = [self.outlined.outlines[row]() for row in cases["row"][:: max(len(cases) // _GLANCED, 1)]]
        side = max(float((self._pixel(own) * (own.grid.shape or 0)).max()) for own in some)
        return Frame.fitting(
            cases["largest"].to_numpy(), side, float(np.median(list(map(self._pixel, some))))
        )

    def _pixel(self, outline: Outline) -> Floats:
        """Its height and width, in the unit of the sizes."""
        return np.array((self.outlined.unit == "mm²" and outline.grid.spacing) or (1.0, 1.0))

    def _levels(self, picture: Picture) -> Images:
        """At full resolution, on the scale of 256 levels that the whole run has."""
        levels, scale = decode(picture.path, self._standard.colour)[0], picture.scale
        image = levels.image(scale) if isinstance(scale, int) else levels.through(scale).image()
        return np.asarray(image.convert("RGB" if self._standard.colour else "L"))
