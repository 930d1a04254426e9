"""Every domain's images, looked over once: which can be read, whose they are, and how they are scaled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from typing import TypeVar

import numpy as np

from annoshift.core.arrays import Floats, Ints
from annoshift.core.domain import Guess, Notes
from annoshift.core.settings import Settings
from annoshift.read import limits
from annoshift.read.images import frame, patients, series
from annoshift.read.images.cache import Cache
from annoshift.read.images.dicom import NoImage
from annoshift.read.images.files import Header, read_header, scouts
from annoshift.read.images.folders import skipped
from annoshift.read.images.pictures import CHUNK, MOST_SLICES, MOST_STRETCH, Picture, Standard, spread
from annoshift.read.images.pixels import DEPTHS, TooLarge, Unreadable, Window, bits_for
from annoshift.read.images.windows import shared_windows
from annoshift.read.sources import Source
from annoshift.util.errors import InputError
from annoshift.util.private import private
from annoshift.util.progress import Counted, Progress
from annoshift.util.words import count, listing, printable

Found = TypeVar("Found")

_FEW = 0.05  # of the images of another depth
_MOST_NAMED = 100


@dataclass(frozen=True, eq=False)
class Survey:
    """The domains with only their readable images, and those images row for row."""

    sources: list[Source]
    pictures: list[list[Picture]]
    standard: Standard


def survey(
    sources: Sequence[Source],
    labels: Sequence[Floats],
    settings: Settings,
    notes: Notes,
    standard: Standard | None = None,
) -> Survey:
    """Without a `standard`, one is chosen to suit the images, and so is a window for each modality."""
    cache, scheduler = Cache.at(settings.cache), settings.scheduler
    sources = [_by_pattern(source, settings) for source in sources]
    domains = [_Domain(source, settings.progress) for source in sources]
    for domain in domains:
        paths = list(domain.source.given["path"])
        domain.headers = domain.sift(
            "Finding", range(len(paths)), spread(partial(read_header, cache=cache), paths, scheduler)
        )
    _join_series(domains, labels, notes)
    windows = {}
    if not standard:
        headers = {domain.source.name: domain.headers for domain in domains}
        standard = frame.choose(
            {name: [*own.values()] for name, own in headers.items()}, settings, cache, notes
        )
        windows = shared_windows(headers, settings, cache, notes)
    for domain in domains:
        scales = {row: windows.get((domain.source.name, row), 0) for row in domain.headers}
        domain.read(scales, standard, scheduler)
    for domain, depths in zip(domains, _depths([domain.peaks for domain in domains]), strict=True):
        rows = zip(domain.pictures.items(), depths.tolist(), strict=True)
        domain.read(
            {row: bits for (row, p), bits in rows if p.peak and bits != bits_for(p.peak)}, standard, scheduler
        )
        notes.extend(domain.left_out(settings))
    notes.extend(_differences(domains))
    return Survey(
        [domain.readable(settings, notes) for domain in domains],
        [list(domain.pictures.values()) for domain in domains],
        standard,
    )


def _join_series(domains: Sequence[_Domain], labels: Sequence[Floats], notes: Notes) -> None:
    found = [series.series_in(domain.headers, own) for domain, own in zip(domains, labels, strict=True)]
    if mixed := sum(map(series.labelled_by_slice, found, labels)):
        assumed = f"The labels differ within {mixed:,} of {sum(map(len, found)):,} DICOM series, so"
        assumed += " each slice is a case, and the slices of a series count as one patient's."
        notes += [Guess(assumed), f"{assumed} For a case a series, give all its slices one label."]
    for domain, own in zip(domains, found, strict=True):
        if mixed:
            domain.volumes = {row: domain.headers[row].series for rows in own for row in rows}
        else:
            domain.headers = series.as_cases(domain.headers, own)
        for row in scouts(domain.headers):
            domain.scouts.append(domain.name(row))
            del domain.headers[row]


def _by_pattern(source: Source, settings: Settings) -> Source:
    if not settings.patient_pattern or (settings.group and not source.is_folder):
        return source
    found = patients.by_pattern(source, patients.compiled(settings.patient_pattern))
    return source.having(group=found)


class _Domain:
    """One domain's images, by their rows, as they are read."""

    def __init__(self, source: Source, progress: Progress) -> None:
        self.source, self.progress = source, progress
        self.total = len(source.table.frame)
        self.headers: dict[int, Header] = {}
        self.pictures: dict[int, Picture] = {}
        self.faults: dict[str, list[str]] = {}  # the names of the unreadable, by cause
        self.lost = 0
        self.documents: list[str] = []
        self.scouts: list[str] = []
        self.volumes: dict[int, str] = {}  # the series of each row that is a case of its own within one

    def name(self, row: int) -> str:
        return self.source.given["name"].iloc[row] or self.source.table.where(row)

    def read(self, scales: Mapping[int, int | Window], standard: Standard, scheduler: str | None) -> None:
        self.total = min(self.total, len(self.headers) + self.lost)  # a series is now one case
        items = [(self.headers[row], scale) for row, scale in scales.items()]
        self.pictures |= self.sift("Reading", scales, spread(standard.survey, items, scheduler))

    def sift(
        self, doing: str, rows: Iterable[int], results: Iterator[Found | Unreadable]
    ) -> dict[int, Found]:
        """The results that are no fault. Stops as soon as there are too many faults."""
        rows, found = list(rows), {}
        for done, (row, result) in enumerate(zip(rows, results, strict=True)):
            if done % CHUNK == 0:
                self.progress(Counted(f"{doing} the images of {self.source.name}", done, len(rows)))
            if not isinstance(result, Unreadable):
                found[row] = result
                continue
            name = self.name(row)
            if isinstance(result, TooLarge):
                raise InputError(f"{printable(self.source.given['path'].iloc[row])} {result}")
            if isinstance(result, NoImage):
                self.documents.append(name)
                continue
            self.faults.setdefault(str(result), []).append(name)
            self.lost += 1
            if self.lost > max(limits.UNREADABLE_ANYWAY, limits.MAX_UNREADABLE * self.total):
                break
        else:
            if found or not rows:
                return found
            if not self.lost:
                raise InputError(
                    f"The DICOM files of {self.source.table.origin} hold no images. Give some that do."
                )
        raise InputError(
            f"Too many images of {self.source.table.origin} can't be read: at least {self.lost:,} of "
            f"{self.total:,}, and the limit is {limits.MAX_UNREADABLE:.0%}.\n" + "\n".join(self._causes(20))
        )

    def _causes(self, most: int) -> list[str]:
        lines = []
        for cause, names in islice(self.faults.items(), most):
            named = listing((f"'{name}'" for name in names), most, quoted=False)
            lines.append(f"{'Each of ' if len(names) > 1 else ''}{named} {cause}")
        return lines

    def left_out(self, settings: Settings) -> Iterator[str]:
        """A cause is as private as a name, since a decoder's error may quote the path or the header."""
        if self.documents:
            files = count(len(self.documents), "DICOM file")
            yield skipped(f"{files} of {self.source.name} with no image", self.documents, settings)
        if self.scouts:
            what = f"{count(len(self.scouts), 'scout')} of {self.source.name}"
            yield skipped(f"{what}, counting any single image beside a volume", self.scouts, settings)
        if thinned := sum(header.spare > 0 for header in self.headers.values()):
            yield (
                f"In {count(thinned, 'volume')} of {self.source.name}, only the first echo or phase is used, "
                "without scouts or images in another plane. To use another, give only its files."
            )
        if self.lost:
            causes = " ".join(self._causes(_MOST_NAMED))
            yield f"Left out {count(self.lost, 'unreadable image')} of {self.source.name}. " + private(
                "The terminal says which, and why.", causes, shown=settings.show_patients
            )

    def readable(self, settings: Settings, notes: Notes) -> Source:
        """The rows that were read, with their patients."""
        source = self.source.take(np.array(list(self.pictures)))
        if "group" in source.given or (settings.group and not source.is_folder):
            return source
        found = patients.evident(
            source, settings, [self.headers[row].patient for row in self.pictures], notes
        )
        if self.volumes:
            named = found or [None] * len(self.pictures)
            found = [name or self.volumes.get(row) for name, row in zip(named, self.pictures, strict=True)]
        return source.having(group=found)

    @property
    def peaks(self) -> Floats:
        return np.array([picture.peak for picture in self.pictures.values()])


def _depths(peaks: Sequence[Floats]) -> list[Ints]:
    """How many bits each deep image has, or 0 for the others.

    Alone, a dark image would be given too few bits and come out too bright. So images take the next depth if
    their highest values run on into those of the images that have it, or within a domain, if they are few.
    """

    def shared(peaks: Floats, depths: Ints, few: float) -> Ints:
        depths = depths.copy()
        for low, high in pairwise(np.intersect1d(depths, DEPTHS)):
            lower, upper = peaks[depths == low], peaks[depths == high]
            run_on = upper.min() < 2 * lower.max() and len(upper) >= _FEW * len(lower)
            if run_on or len(lower) <= few * len(upper):
                depths[depths == low] = high
        return depths

    own = [shared(p, np.array([bits_for(peak) if peak else 0 for peak in p]), _FEW) for p in peaks]
    pooled = shared(np.concatenate(peaks), np.concatenate(own), 0)
    return np.split(pooled, np.cumsum([len(p) for p in peaks])[:-1])


def _differences(domains: Sequence[_Domain]) -> Iterator[str]:
    """What making the pictures alike has hidden, or may have got wrong."""
    depths = {
        domain.source.name: sorted({p.scale or bits_for(p.peak) for p in domain.pictures.values() if p.peak})
        for domain in domains
    }
    if len({bits for own in depths.values() for bits in own}) > 1:
        used = "; ".join(f"{listing(own, quoted=False)} in {name}" for name, own in depths.items() if own)
        yield (
            f"Deep images are scaled by the bits that their values use, and these differ: {used}. If one "
            "scanner made them, the darker ones are now too bright: export them all with one window."
        )
    aspects = {d.source.name: np.median([p.aspect for p in d.pictures.values()]) for d in domains}
    if max(aspects.values()) > MOST_STRETCH * min(aspects.values()):
        shapes = listing((f"{aspect:.2f} in {name}" for name, aspect in aspects.items()), quoted=False)
        yield (
            f"The images differ in shape: width over height is {shapes}. They get black margins, which tell "
            "the domains apart, so crop them alike if you can."
        )
    volumes = {d.source.name: sum(p.slices > 1 for p in d.pictures.values()) for d in domains}
    if any(volumes.values()):
        counts = listing((f"{number:,} in {name}" for name, number in volumes.items()), quoted=False)
        yield (
            f"Each volume or series is one case: {counts}. Its embedding is the mean over up to "
            f"{MOST_SLICES} evenly spaced slices, so a small finding may be missed."
        )
