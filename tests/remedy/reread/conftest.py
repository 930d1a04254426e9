"""A grader at the page, in Chromium."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, PngImagePlugin

import annoshift
from annoshift.remedy.reread.page.render import Asked, Page, write_page

SCREEN = """async () => {
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const screen = document.getElementById("screen"), copy = new OffscreenCanvas(screen.width, screen.height);
    copy.getContext("2d").drawImage(screen, 0, 0);
    const {data} = copy.getContext("2d").getImageData(0, 0, screen.width, screen.height);
    return [screen.height, screen.width, new Uint8Array(data).toBase64()];
}"""


class Grader:
    """One computer. `page` is Playwright's."""

    def __init__(self, context, problems):
        self.context, self.problems, self.saves = context, problems, 0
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

    def open(self, path):
        self.page.goto(Path(path).absolute().as_uri())
        return self.ready()

    def make(self, choices=("0", "1"), images=(), column="grade", **shown):
        """Open a page of these images, or of three cases of a table."""
        shown = shown or ({} if images else {"age": [61, 70, 45]})
        codes = [f"R-0123abcd-{n + 1:03}" for n in range(len(images or next(iter(shown.values()))))]
        write_page(
            Path("page.html"),
            Page(codes, [Asked(column, choices)], pd.DataFrame(shown), list(map(str, images))),
        )
        return self.open("page.html")

    def ready(self):
        self.page.wait_for_selector("#case[aria-busy=false]")
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            if self.page.get_attribute("#case", "aria-busy") == "true":
                self.ready()

    def text(self, name):
        return self.page.inner_text(f"#{name}")

    def name(self, name):
        self.page.click("#reader")
        self.page.keyboard.type(f"{name}\n")

    def save(self, name="Reader 1"):
        self.saves += 1
        with self.page.expect_download() as download:
            self.page.keyboard.press("Control+s")
            if self.page.is_visible("#who"):
                self.page.keyboard.type(f"{name}\n")
        path = Path(f"downloads-{id(self)}-{self.saves}", download.value.suggested_filename)
        download.value.save_as(path)
        return path

    def grades(self):
        return pd.read_csv(self.save(), dtype=str, keep_default_na=False).iloc[:, 1].tolist()

    def load(self, path):
        self.page.evaluate("document.getElementById('message').textContent = ''")
        with self.page.expect_file_chooser() as chooser:
            self.page.click("#load")
        chooser.value.set_files(path)
        return self.page.wait_for_selector("#message:has-text('loaded')").inner_text()

    def picture(self):
        """The part of the screen that the image covers, as rows of red, green and blue."""
        height, width, text = self.page.evaluate(SCREEN)
        screen = np.frombuffer(base64.b64decode(text), np.uint8).reshape(height, width, 4)
        covered = screen[..., 3] == 255
        return screen[covered.any(axis=1)][:, covered.any(axis=0), :3].astype(int)


@pytest.fixture
def computer(browser, tmp_path, monkeypatch):
    """Makes a grader with a browser of their own. No page may ask for anything outside, or have an error."""
    monkeypatch.chdir(tmp_path)
    contexts, problems = [], []

    def make(width=900, height=600, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        return Grader(contexts[-1], problems)

    yield make
    for context in contexts:
        context.close()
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
