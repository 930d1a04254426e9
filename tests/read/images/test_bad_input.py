"""The command on images, when it is killed, interrupted, short of disk or run twice at once."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from annoshift.cli import main
from annoshift.inputs.image.encoders import Encoder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

IMAGES = 200
COMMAND = ["diagnose", "a", "b", "--no-harmonise", "--image-size", "48", "--json", "-"]


@pytest.fixture
def run(sites, capsys):
    """Runs the command here, and gives its result."""
    sites(IMAGES // 2)

    def command(*flags):
        assert main([*COMMAND, *flags]) == 0
        return _without_settings(capsys.readouterr().out)

    return command


def _without_settings(text):
    return json.loads(text) | {"settings": None}


def start():
    return subprocess.Popen(
        [sys.executable, "-m", "annoshift", *COMMAND],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def kept(kind):
    return [path for path in Path("cache/format-1", kind).rglob("[!.]*") if len(path.name) == 30]


def stopped(by, kind):
    """A run that got the signal as soon as it had kept something of that kind."""
    process = start()
    while not kept(kind):
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    process.send_signal(by)
    return process, *process.communicate()


def test_stopped_runs_lose_nothing_finished(run, monkeypatch):
    expected = run("--cache", "off")
    stopped(signal.SIGKILL, "files")
    process, out, err = stopped(signal.SIGINT, "copies")
    assert (process.returncode, out, "Traceback" in err) == (130, "", False)
    process, out, _ = stopped(signal.SIGKILL, "embeddings")
    assert (process.returncode, out) == (-signal.SIGKILL, "")
    finished, seen, call = len(kept("embeddings")), [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda self, greys: seen.extend(greys) or call(self, greys))
    assert run() == expected
    assert len(seen) == IMAGES - finished < IMAGES


def test_two_runs_at_once(run):
    expected = run("--cache", "off")
    for process in [start(), start()]:
        out, err = process.communicate()
        assert (process.returncode, "can't be written" in err) == (0, False)
        assert _without_settings(out) == expected
    assert len(kept("embeddings")) == IMAGES


def test_a_full_disk_costs_only_the_cache(run, caplog):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, before[1]))  # half an embedding
    try:
        short = run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert caplog.text.count("can't be written") == 1
    assert not kept("embeddings") and not list(Path("cache").rglob(".partial*"))
    assert run() == short
