"""Record the text, JSON, files and exit code of many commands. Compare two recordings with `diff -r`."""

import argparse
import io
import re
import shlex
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

from annoshift.cli import main as annoshift
from benchmarks import command
from benchmarks.recordings import inputs

_PROGRESS = re.compile(r"^\[\d+ s\].*\n|^.*\r", re.MULTILINE)  # it depends on the machine's speed


def record(line: str) -> str:
    words = shlex.split(line.replace("PAGE", "--html OUT.html"))
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = annoshift(words + ["--json", "OUT.json"] * (words[0] == "diagnose"))
    parts = [f"$ annoshift {line}", f"exit code {code}", out.getvalue(), _PROGRESS.sub("", err.getvalue())]
    for path in sorted(Path().glob("OUT*")):
        parts += [path.name, path.read_text(encoding="utf-8")]
        path.unlink()
    return "\n".join(parts)


def main(options: argparse.Namespace) -> int:
    out, data = options.out.resolve(), options.data and options.data.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rng = np.random.default_rng(options.seed)
        inputs.write_tables(rng)
        inputs.write_images(rng)
        for number, line in enumerate(inputs.commands(data)):
            (out / f"{number:03}.txt").write_text(record(line).replace(folder, ""), encoding="utf-8")
    return 0


if __name__ == "__main__":
    command.run(command.flags("recordings", __doc__), main, ("sites",))
