#!/usr/bin/env python3
"""Run the study, its MLflow UI or the tests. Each first installs what it needs into .venv, once."""

import argparse
import hashlib
import os
import platform
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
NO_TELEMETRY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "DVC_NO_ANALYTICS": "true",
}
PATH_PARAMETERS = ("images", "output", "source.images", "source.labels", "weights")


def start(*arguments, stdout=None, **variables):
    """Start the environment's Python, which also comes first on PATH, where MLflow and DVC look for it."""
    env = {**os.environ, **NO_TELEMETRY, **variables}
    env["PATH"] = os.pathsep.join([str(BIN), env.get("PATH", "")])
    return subprocess.Popen([str(BIN / "python"), *arguments], cwd=ROOT, env=env, stdout=stdout, text=True)


def python(*arguments, **variables):
    return start(*arguments, **variables).wait()


def store():
    """The tracking store's address, once it is checked: MLflow would meet a bad one with a traceback."""
    check = start("src/annoshift/study", "store", stdout=subprocess.PIPE)
    local = check.communicate()[0].strip()
    if check.returncode:
        sys.exit(2)
    return local or os.environ["MLFLOW_TRACKING_URI"]


def install(name):
    """One at a time, since the UI may be started while the study installs. SQLite's lock works everywhere."""
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        sys.exit(
            "Error: PyTorch and cryptography are no longer built for Intel Macs, and the study needs both. "
            "For tables, `pip install .` works here. On Apple silicon, run this with an arm64 Python."
        )
    VENV.mkdir(exist_ok=True)
    with closing(sqlite3.connect(VENV / "install.lock", timeout=3600)) as lock:
        lock.execute("begin exclusive")
        install_alone(name)


def install_alone(name):
    """Install requirements/NAME.txt and annoshift. The stamp comes last, so a broken install is redone."""
    pins, stamp = ROOT / "requirements" / f"{name}.txt", VENV / f"{name}.installed"
    digest = hashlib.sha256(
        pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    ).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing into {VENV}. This happens once; on Linux it takes about 6 GB.", flush=True)
    if not shutil.which("pip", path=str(BIN)) and subprocess.call([sys.executable, "-m", "venv", str(VENV)]):
        sys.exit(
            "Error: Python could not make a virtual environment. On Debian or Ubuntu, install python3-venv."
        )
    pip = ("-m", "pip", "install", "--disable-pip-version-check", "--no-deps")
    if not sys.dont_write_bytecode:  # most modules are never imported; Python compiles the rest on first use
        pip += ("--no-compile",)
    # Unpacking takes one core a pip, and half of it is PyTorch's GPU libraries.
    lines = [line for line in pins.read_text().splitlines() if not line.startswith("#")]
    gpu = [line for line in lines if line.startswith("nvidia-")]
    both = [start(*pip, "--quiet", *gpu), start(*pip, *(line for line in lines if line not in gpu))]
    if any([one.wait() for one in both]) or python(*pip, "--quiet", "-e", str(ROOT)):
        sys.exit(
            "Error: the install failed, for the reason that pip gives above. Mend that and run this again."
        )
    stamp.write_text(digest)


def study(options):
    given = [f"images={options.images}"] if options.images else []
    parameters = []
    for key, _, value in (parameter.partition("=") for parameter in given + options.P):
        if not value:
            sys.exit(f"Error: -P {key} has no value. Write -P {key}=VALUE.")
        is_path = key in PATH_PARAMETERS and value != "null"  # from the caller's folder, not the project's
        parameters += ["-P", f"{key}={Path(value).expanduser().resolve() if is_path else value}"]
    install("study")
    os.environ["MLFLOW_TRACKING_URI"] = store()
    chosen = os.environ.get("MLFLOW_EXPERIMENT_NAME") or os.environ.get("MLFLOW_EXPERIMENT_ID")
    experiment = [] if chosen else ["--experiment-name", "annoshift"]
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches MLflow too, which needs time to end
    return python("-m", "mlflow", "run", ".", "--env-manager", "local", *experiment, *parameters)


def ui(options):
    install("study")
    if os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http", "databricks")):
        sys.exit("MLFLOW_TRACKING_URI names a server, which has its own UI: open that address.")
    address = store()  # this also marks the runs that a kill left open
    print(f'Once it has started, open http://127.0.0.1:{options.port} and choose "Model training", the')
    print('experiment annoshift, and then verdicts or recipes under "Views". Ctrl-C stops it.', flush=True)
    server = ("ui", "--backend-store-uri", address, "--workers", "1", "--port", str(options.port))
    return python("-m", "mlflow", *server, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")


def tests(options):
    install("dev")
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    workers = ("-n", "auto", "--maxprocesses", "4", "--dist", "loadgroup")
    return python("-m", "pytest", *workers, *options.pytest, **one_thread)


def main():
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is the first to meet an older Python)
        sys.exit("Error: annoshift needs Python 3.11 or newer. Run this script with one.")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("study", help="run the study and print its verdicts")
    command.add_argument(
        "--images", metavar="FOLDER", help="graded radiographs; by default, synthetic phantoms"
    )
    command.add_argument(
        "-P", action="append", default=[], metavar="KEY=VALUE", help="set a key of params.yaml"
    )
    command.set_defaults(run=study)
    command = commands.add_parser("ui", help="browse the runs in MLflow's UI")
    command.add_argument("--port", type=int, default=5000)
    command.set_defaults(run=ui)
    commands.add_parser("tests", help="run the tests; other arguments go to pytest").set_defaults(run=tests)
    command = commands.add_parser("install", help="only install, with the tools for development")
    command.set_defaults(run=lambda options: install("dev"))
    options, options.pytest = parser.parse_known_args()
    if options.pytest and options.run is not tests:
        parser.error(f"unrecognized arguments: {' '.join(options.pytest)}")
    try:
        return options.run(options)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
