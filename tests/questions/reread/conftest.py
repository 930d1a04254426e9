"""A grader at the page, in Chromium."""

import base64
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, PngImagePlugin

import annoshift
from annoshift.questions.reread.page.render import Asked, Page, write_page

SCREEN = """async () => {
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const screen = document.getElementById("screen"), copy = new OffscreenCanvas(screen.width, screen.height);
    copy.getContext("2d").drawImage(screen, 0, 0);
    const {data} = copy.getContext("2d").getImageData(0, 0, screen.width, screen.height);
    return [screen.height, screen.width, new Uint8Array(data).toBase64()];
}"""


# The page takes no answer until a case has been on the screen for a moment. This turns that clock back.
NO_WAIT = "if (!location.hash) performance.now = () => -1e6"


class Grader:
    """One computer. `page` is Playwright's."""

    def __init__(self, context, problems):
        self.context, self.problems, self.saves = context, problems, 0
        context.add_init_script(NO_WAIT)
        self.page = self.tab()

    def tab(self):
        page = self.context.new_page()
        page.set_default_timeout(20_000)
        page.on(
            "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or self.problems.append(r.url)
        )
        page.on("pageerror", lambda error: self.problems.append(error))
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("dialog", lambda dialog: dialog.accept())
        return page

    def open(self, path, name="Reader 1", *, waits=False):
        """Open a page, and give it a name. Only with `waits` does it refuse an answer that comes too soon."""
        self.page.goto(Path(path).absolute().as_uri() + "#waits" * waits)
        return self.enter(name).ready() if name else self

    def make(self, choices=("0", "1"), images=(), column="grade", *, labels=None, waits=False, **shown):
        """Open a page of these images, or of three cases of a table. It asks for `labels`, or for one."""
        shown = shown or ({} if images else {"age": [61, 70, 45]})
        codes = [f"R-0123abcd-{n + 1:03}" for n in range(len(images or next(iter(shown.values()))))]
        page = Page(codes, labels or [Asked(column, choices)], pd.DataFrame(shown), list(map(str, images)))
        write_page(Path("page.html"), page)
        return self.open("page.html", waits=waits)

    def enter(self, text):
        self.page.keyboard.insert_text(text)
        self.page.keyboard.press("Enter")
        return self

    def ready(self):
        self.page.wait_for_selector("#case[aria-busy=false]")
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            if self.page.evaluate("document.getElementById('case').ariaBusy") == "true":
                self.ready()

    def text(self, name):
        return self.page.evaluate("id => document.getElementById(id).innerText", name)

    def name(self, name):
        """Another reader sits down."""
        self.page.click("#reader")
        self.enter(name)

    def save(self):
        self.saves += 1
        with self.page.expect_download() as download:
            self.page.keyboard.press("Control+s")
        path = Path(f"downloads-{id(self)}-{self.saves}", download.value.suggested_filename)
        download.value.save_as(path)
        return path

    def grades(self):
        return pd.read_csv(self.save(), dtype=str, keep_default_na=False).iloc[:, 1].tolist()

    def load(self, path, *replies):
        """Gives what the page says, after these keys have answered its questions."""
        self.page.set_input_files("#file", path)
        self.page.wait_for_function("() => !document.getElementById('file').value")
        for key in replies:
            assert self.text("ask-title") and self.page.is_visible("#ask")
            self.page.keyboard.press(key)
        return self.text("ask" if self.page.is_visible("#ask") else "message")

    def picture(self):
        """The part of the screen that the image covers, as rows of red, green and blue."""
        height, width, text = self.page.evaluate(SCREEN)
        screen = np.frombuffer(base64.b64decode(text), np.uint8).reshape(height, width, 4)
        covered = screen[..., 3] == 255
        return screen[covered.any(axis=1)][:, covered.any(axis=0), :3].astype(int)


@pytest.fixture(scope="module")
def computers(browser):
    """Graders that tests have finished with, by their browser's options. A new tab costs more than a test."""
    idle = defaultdict(list)
    yield idle
    for grader in chain(*idle.values()):
        grader.context.close()


@pytest.fixture
def computer(browser, computers, tmp_path, monkeypatch):
    """Makes a grader with a browser of their own. No page may ask for anything outside, or have an error."""
    monkeypatch.chdir(tmp_path)
    used = []

    def make(width=900, height=600, **options):
        idle = computers[str(options)]
        grader = idle.pop() if idle else Grader(browser.new_context(**options), [])
        grader.page.set_viewport_size({"width": width, "height": height})
        used.append((grader, idle))
        return grader

    yield make
    problems = [problem for grader, _ in used for problem in grader.problems]
    for grader, idle in used:
        grader.page, *others = grader.context.pages
        for page in others:
            page.close()
        grader.page.evaluate(
            "onbeforeunload = onstorage = null; location.protocol === 'file:' && localStorage.clear()"
        )
        grader.problems.clear()
        idle.append(grader)
    assert problems == []


@pytest.fixture
def grader(computer):
    return computer()


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Synthetic images whose middle shows their severity. Delft calls 128 diseased, and Leiden 80."""
    root, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for site, cut in (("delft", 128), ("leiden", 80)):
        for number, level in enumerate(rng.choice(np.arange(12, 250, 8), 80)):
            pixels = rng.normal(level, 25, (48, 64)).clip(0, 255).astype(np.uint8)
            pixels[16:32, 24:40] = level
            label, header = "diseased" if level > cut else "clear", PngImagePlugin.PngInfo()
            header.add_text("finding", label)
            (root / site / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(root / site / label / f"{label}-scan{number}.png", pnginfo=header)
    (root / "leiden/clear/broken.png").write_bytes(b"not an image")
    return root / "delft", root / "leiden"


@pytest.fixture(scope="session")
def of_images(folders):
    """Diagnoses those folders."""
    options = {"order": "clear,diseased", "image_size": 32, "harmonise": False}
    return lambda b=folders[1], **more: annoshift.diagnose(folders[0], b, **options, **more)


@pytest.fixture(scope="session")
def image_result(of_images):
    return of_images()


@pytest.fixture
def images(folders):
    return sorted(folders[0].glob("*/*"))[:3]
