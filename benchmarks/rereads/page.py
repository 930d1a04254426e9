"""Time the grading page on full-size radiographs: writing it, and grading on it in Chromium.

The radiographs are synthetic: 2,500 by 3,000 pixels of 12 bits, with noise. Ten files stand for all the
cases, but each case is read, packed and shown by itself.
"""

import argparse
import resource
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Page as Tab
from playwright.sync_api import sync_playwright
from pydicom import Dataset, uid

from annoshift import InputError
from annoshift.questions.reread.page.render import Asked, Page, write_page
from benchmarks import command
from benchmarks.rereads.summary import table

_FILES, _SHAPE, _NOISE = 10, (3000, 2500), 15
_GRADED, _LOOKED_AT = 250, 20  # cases; at the first few the reader pauses, so that the next is read ahead
_PRESS = """async key => {
    const start = performance.now(), frame = () => new Promise(requestAnimationFrame);
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    do await frame(); while (document.getElementById("case").ariaBusy === "true");
    await frame();
    return performance.now() - start;
}"""


def _radiographs(folder: Path, rng: np.random.Generator) -> Iterator[str]:
    down, across = np.ogrid[: _SHAPE[0], : _SHAPE[1]]
    for number in range(_FILES):
        bones = 2000 + 900 * np.sin(down / rng.uniform(40, 90)) * np.cos(across / rng.uniform(200, 500))
        data = Dataset()
        data.SOPClassUID, data.SOPInstanceUID = uid.ComputedRadiographyImageStorage, f"1.2.{number}"
        data.set_pixel_data(rng.normal(bones, _NOISE).astype(np.uint16), "MONOCHROME2", 12)
        data.save_as(path := folder / f"{number}.dcm", enforce_file_format=True)
        yield str(path)


def _spread(times: list[float]) -> str:
    return f"{np.median(times):,.0f} ms; 95% within {np.percentile(times, 95):,.0f}"


def _browser() -> tuple[float, float]:
    """The memory in MB, and the processor seconds, of every process that this one started."""
    own = psutil.Process().children(recursive=True)
    return sum(one.memory_full_info().pss for one in own) / 1e6, sum(sum(one.cpu_times()[:2]) for one in own)


def _graded(tab: Tab, path: Path, total: int) -> Iterator[tuple[str, str]]:
    start, cases = time.perf_counter(), min(total, _GRADED)
    tab.goto(path.as_uri())
    tab.keyboard.type("Reader\n")
    tab.wait_for_selector("#case[aria-busy=false]")
    tab.evaluate("attention.LOOK = -Infinity")  # the page is timed, so it mustn't wait for a reader's look
    yield "opening, to the first image", f"{time.perf_counter() - start:.1f} s"
    for what, keys in (("a step of the window", "nm"), ("a step of zoom", "+-")):
        yield what, _spread([tab.evaluate(_PRESS, key) for key in keys * 10])
    paused, hurried, memory, before = [], [], [], _browser()[1]
    for case in range(cases):
        tab.wait_for_timeout(1500 * (case < _LOOKED_AT))
        (paused if case < _LOOKED_AT else hurried).append(tab.evaluate(_PRESS, "1"))
        if case % 25 == 0:
            memory.append(_browser()[0])
    assert f" {cases} graded" in tab.inner_text("#progress")
    yield "the next case, after a look of 1.5 s", _spread(paused)
    yield "the next case, with no pause", _spread(hurried)
    yield "the browser's processor time, a case", f"{1000 * (_browser()[1] - before) / cases:,.0f} ms"
    halves = (f"{half.max():,.0f} MB" for half in np.array_split(memory, 2))
    yield "the browser's most memory, in each half", " and ".join(halves)
    yield "the overview", f"{tab.evaluate(_PRESS, 'o'):,.0f} ms"
    start = time.perf_counter()
    tab.click("#grid button >> nth=-1")
    tab.wait_for_selector("#case[aria-busy=false]")
    yield "from there to the last case", f"{1000 * (time.perf_counter() - start):,.0f} ms"


def main(options: argparse.Namespace) -> int:
    if (program := shutil.which("chromium")) is None or options.cases < 50:
        raise InputError("This needs chromium on PATH, and --cases of 50 or more.")
    options.out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=options.out.resolve()) as folder, sync_playwright() as playwright:
        files = list(_radiographs(Path(folder), np.random.default_rng(options.seed)))
        codes, path = (
            [f"R-00000000-{case + 1:03}" for case in range(options.cases)],
            Path(folder, "page.html"),
        )
        images = [files[case % _FILES] for case in range(options.cases)]
        wall, used = time.perf_counter(), time.process_time()
        _, beside = write_page(path, Page(codes, [Asked("grade", list("01234"))], pd.DataFrame(), images))
        wall, used = time.perf_counter() - wall, time.process_time() - used
        size = sum(file.stat().st_size for file in beside.iterdir())
        rows = [
            ("writing", f"{wall:.0f} s; {used:.0f} s of processor time"),
            ("its most memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:,.0f} MB"),
            ("the page and its folder", f"{path.stat().st_size / 1e6:.1f} MB and {size / 1e9:.1f} GB"),
        ]
        browser = playwright.chromium.launch(executable_path=program)
        rows += _graded(browser.new_page(viewport={"width": 1920, "height": 1080}), path, options.cases)
    print(table(f"A page of {options.cases:,} radiographs", ("step", "measured"), rows), end="")
    return 0


if __name__ == "__main__":
    parser = command.flags("rereads.page", __doc__)
    parser.add_argument("--cases", type=int, default=1000, help="default: %(default)s")
    command.run(parser, main)
