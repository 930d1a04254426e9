import json
import os
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from annoshift import diagnose
from annoshift.synthetic import REFERENCE, draw

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared" / "data"
STARTUP = ROOT / "tests" / "startup"

# Less time goes to collecting garbage, here and in the processes that tests start.
runpy.run_path(str(STARTUP / "sitecustomize.py"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(STARTUP)]))


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is never part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the real data is not at ../shared/data")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Embeddings stay out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANNOSHIFT_CACHE", str(tmp_path_factory.mktemp("embeddings")))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def pair(rng):
    """Two tables from the thesis's generator."""
    return lambda b, rows=2000, a=REFERENCE: (draw(a, rows, rng), draw(b, rows, rng))


@pytest.fixture
def run(rng):
    """A benchmark world's draw, and its diagnosis."""

    def run(world, **options):
        drawn = world(rng)
        return drawn, diagnose(drawn.a, drawn.b, **drawn.options, **options)

    return run


@pytest.fixture(scope="session")
def weights():
    from annoshift.inputs.image.weights import resnet18_weights

    return resnet18_weights()


@pytest.fixture(scope="session")
def phantoms():
    """Twelve synthetic radiographs."""
    from annoshift.study.phantoms import draw_phantoms

    return draw_phantoms(6, seed=1)[0]


@pytest.fixture
def folder_of(tmp_path):
    """Writes small images under the given names, and returns their folder."""

    def write(*names):
        for name in names:
            path = tmp_path / "images" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.zeros((4, 4), np.uint8)).save(path, "PNG")
        return tmp_path / "images"

    return write


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def inaccessible():
    """`inaccessible(page)` lists what axe-core finds wrong with a Chromium page as it stands."""
    from axe_playwright_python.sync_playwright import Axe

    def check(page):
        options = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
        found = Axe().run(page, options=options).response["violations"]
        return [f"{rule['id']}: {node['html'][:200]}" for rule in found for node in rule["nodes"]]

    return check


class Firefox:
    """The stock browser, through Mozilla's own driver, which is `driver`. Playwright needs a patched one."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def open(self, path, width=1280, height=800):
        """Show a file in a viewport of this size."""
        self.driver.navigate("about:blank")
        with self.driver.using_context("chrome"):  # a window can't be made as narrow as a phone
            self.driver.set_window_rect(width=max(width, 500) + 50, height=height + 150)
            style = f"min-width:{width}px;max-width:{width}px;min-height:{height}px;max-height:{height}px"
            self.driver.execute_script("gBrowser.selectedBrowser.style.cssText = arguments[0]", [style])
        self.driver.navigate(Path(path).absolute().as_uri())
        return self

    def evaluate(self, expression):
        """The value of a JavaScript expression, awaited if it is a promise."""
        return self.driver.execute_script(f"return ({expression})", sandbox=None)

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def type(self, keys):
        """Special keys are in `marionette_driver.keys.Keys`."""
        self.driver.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def screenshot(self, path, full=False):
        Path(path).write_bytes(self.driver.screenshot(format="binary", full=full))


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    """`firefox.open(path, width=390).evaluate("document.title")`. Saved files go to `firefox.downloads`."""
    from marionette_driver.marionette import Marionette

    program = shutil.which("firefox") or shutil.which("firefox-esr")
    if program is None:
        pytest.skip("no Firefox on PATH")
    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        port=0,
        bin=os.path.realpath(program),
        app="fxdesktop",
        app_args=["--remote-allow-system-access"],
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "log"),
        prefs={"browser.download.folderList": 2, "browser.download.dir": str(folder / "downloads")},
    )
    driver.start_session()
    yield Firefox(driver, folder / "downloads")
    driver.cleanup()
    driver.instance = None  # or its profile is removed as Python exits, with a traceback


class Cluster:
    """A Dask scheduler and its worker processes, all on loopback."""

    def __init__(self, folder):
        self.folder, self.workers = folder, []
        found = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(found))
        deadline = time.monotonic() + 120
        while not (found.exists() and found.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None and time.monotonic() < deadline, "no scheduler started"
            time.sleep(0.1)
        self.address = json.loads(found.read_text())["address"]

    def _start(self, *words):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "dask", *words, *local],
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env={**os.environ, "PYTHONPATH": paths, "DASK_TEMPORARY_DIRECTORY": str(self.folder)},
            )

    def fill(self):
        """Bring the workers up to two."""
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        for _ in range(2 - len(self.workers)):
            self.workers.append(self._start("worker", self.address, "--nthreads", "1", "--no-nanny"))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

    def kill_worker(self):
        worker = self.workers.pop()
        worker.kill()
        worker.wait()

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def _cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("dask"))
    yield started
    started.close()


@pytest.fixture
def cluster(_cluster):
    """`cluster.address` has two workers, and `cluster.kill_worker()` kills one."""
    _cluster.fill()
    return _cluster


@pytest.fixture
def bare_cluster(tmp_path):
    """A scheduler of its own, with no workers."""
    started = Cluster(tmp_path)
    yield started
    started.close()
