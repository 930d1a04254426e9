"""`annoshift diagnose` in a real process that is killed, interrupted, short of space or run twice at once."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from annoshift.cli import main
from annoshift.synthetic import REFERENCE, Scenario, draw

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits"),
    pytest.mark.xdist_group("faults"),
]

COMMAND = ["diagnose", "a.csv", "b.csv", "--label", "label", "--json", "out.json", "--html", "out.html"]
OLD = {
    "out.json": b'{"schema": 1, "answer": ["An earlier result."]}',
    "out.html": b"<!doctype html><title>An earlier page: annoshift report</title>",
}

# Sends itself a signal at the first audited event that names something.
SIGNALLED = """
import os, sys
from annoshift.cli import main

number, event, named, *command = sys.argv[1:]
waiting = [True]

def hook(name, arguments):
    if waiting and name == event and named in repr(arguments[:2]):
        waiting.clear()
        os.kill(os.getpid(), int(number))

sys.addaudithook(hook)
sys.exit(main(command))
"""
POINTS = {
    "importing": ("import", "'pandas'", set()),
    "reading": ("open", "b.csv", set()),
    "before the JSON is in place": ("os.rename", "out.json", set()),
    "before the page is in place": ("os.rename", "out.html", {"out.json"}),
}


def outputs():
    return {name: Path(name).read_bytes() for name in OLD}


@pytest.fixture
def whole(tmp_path, monkeypatch):
    """What an undisturbed run writes. The folder is left with earlier results in its place."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    draw(REFERENCE, 600, rng).to_csv("a.csv", index=False)
    draw(Scenario(threshold=-0.7), 600, rng).to_csv("b.csv", index=False)
    assert main(COMMAND) == 0
    written = outputs()
    for name, content in OLD.items():
        Path(name).write_bytes(content)
    return written


@pytest.mark.parametrize("point", POINTS)
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_signal_leaves_each_file_old_or_whole(whole, name, point):
    event, named, finished = POINTS[point]
    number = getattr(signal, name)
    stopped = subprocess.run(
        [sys.executable, "-c", SIGNALLED, str(int(number)), event, named, *COMMAND],
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert outputs() == {file: (whole if file in finished else OLD)[file] for file in OLD}
    if name == "SIGKILL":
        assert stopped.returncode == -number
    else:
        assert stopped.returncode == 130
        assert "Traceback" not in stopped.stderr
        assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "b.csv", "out.html", "out.json"]
    assert main(COMMAND) == 0
    assert outputs() == whole


def test_a_write_that_runs_out_of_space_keeps_the_earlier_file(whole):
    import resource

    room = len(whole["out.json"]) + 100
    stopped = subprocess.run(
        [sys.executable, "-B", "-m", "annoshift", *COMMAND],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert stopped.returncode == 2
    assert stopped.stderr.splitlines()[-1].startswith("Error: out.html can't be written")
    assert outputs() == {"out.json": whole["out.json"], "out.html": OLD["out.html"]}
    assert not list(Path().glob(".*"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_redirected_to_a_full_disk_is_an_error_and_loses_no_file(whole):
    with Path("/dev/full").open("w") as full:
        stopped = subprocess.run(
            [sys.executable, "-m", "annoshift", *COMMAND], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert stopped.returncode == 2
    assert os.strerror(28) in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert outputs() == whole


def test_two_runs_at_once_both_finish(whole):
    runs = [subprocess.Popen([sys.executable, "-m", "annoshift", *COMMAND]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert outputs() == whole
