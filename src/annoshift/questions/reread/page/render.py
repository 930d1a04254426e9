"""Writing the page. It holds the cases' codes, their pixels and the chosen columns, and nothing else."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from annoshift.questions.reread import answers
from annoshift.questions.reread.draws import CODE_COLUMN
from annoshift.report import spreadsheets
from annoshift.util.parallel import threaded
from annoshift.util.progress import Counted, Progress, silent
from annoshift.util.words import number_text

MOST_INSIDE = 64_000_000  # bytes of images: more go in a folder, so that the page opens at once


@dataclass(frozen=True)
class Asked:
    """A label that the grader gives each case: the grade, or one of several findings."""

    column: str  # its name on the page, and its column in the saved sheet
    choices: Sequence[str]  # lowest first; none if the label is typed
    usual: tuple[float, float] | None = None  # the range of the data's labels, if it is typed


@dataclass(frozen=True, eq=False)
class Page:
    """What a grader is to see."""

    codes: Sequence[str]
    labels: Sequence[Asked]
    shown: pd.DataFrame  # a row for each code
    images: Sequence[str] = ()


def graded_name(path: Path) -> str:
    """Of the file that the page saves, where NAME stands for the reader's."""
    return f"{path.stem}-graded-NAME.csv"


def images_folder(path: Path) -> Path:
    return path.with_name(f"{path.stem}-images")


def write_page(path: Path, page: Page, progress: Progress = silent) -> list[Path]:
    """The page, and the folder of its images if they are too large to go in it."""
    if not page.images:
        spreadsheets.write(path, _html(path, page, {"shapes": [], "water": None}, {}))
        return [path]
    from annoshift.questions.reread.page.pixels import shown_alike, store_image, text_of

    with _scratch(path) as scratch:
        done: list[str] = []

        def stored(case: tuple[str, str]) -> dict[str, Any]:
            progress(Counted("Packing the images", len(done), len(page.codes)))
            done.append(case[0])
            return store_image(*case, scratch)

        images = shown_alike(threaded(stored, list(zip(page.codes, page.images, strict=True))))
        blocks = sorted(scratch.iterdir())
        if sum(block.stat().st_size for block in blocks) <= MOST_INSIDE:
            spreadsheets.write(path, _html(path, page, images, {one.stem: text_of(one) for one in blocks}))
            return [path]
        spreadsheets.check_free(images_folder(path))
        scratch.rename(images_folder(path))
    spreadsheets.write(path, _html(path, page, images, {}))
    return [path, images_folder(path)]


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """An empty folder beside the page. It lies within the temporary one, which only its owner may open."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
            (scratch := Path(folder, "images")).mkdir(0o700)
            yield scratch
    except OSError as error:
        raise spreadsheets.unwritable(path, error) from None


def _html(path: Path, page: Page, images: Mapping[str, Any], blocks: Mapping[str, str]) -> str:
    sheet = {
        "codes": list(page.codes),
        "labels": [
            asdict(asked) | {"column": str(asked.column), "choices": list(asked.choices)}
            for asked in page.labels
        ],
        "head": {
            "code": CODE_COLUMN,
            "reader": answers.READER_COLUMN,
            "reason": answers.REASON_COLUMN,
            "later": answers.LATER_COLUMN,
            "time": answers.TIME_COLUMN,
            "formerly": answers.FORMERLY_COLUMN,
            "saved": answers.SAVED_PREFIX,
        },
        "ungradable": answers.UNGRADABLE_SPELLINGS,
        "reasons": answers.IMAGE_REASONS if page.images else answers.TABLE_REASONS,
        "name": graded_name(path),
        "columns": [[str(name), list(map(_text, column))] for name, column in page.shown.items()],
        **images,
        "folder": images_folder(path).name,
    }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.from_string(_source("page.html")).render(sheet=sheet, blocks=blocks, source=_source)


def _source(name: str) -> str:
    return files("annoshift.questions.reread.page").joinpath(name).read_text(encoding="utf-8")


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) is True else number_text(cell) if isinstance(cell, float) else str(cell)
