"""Pin the dependencies for every platform, in study.txt, dev.txt, conda.yaml and python_env.yaml.

Existing pins are kept where they still fit. Arguments go to `uv pip compile`, such as --upgrade.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HEADER = "# Written by requirements/update.py.\n"


def pin(name, extra, constraints, *arguments):
    target = ROOT / "requirements" / f"{name}.txt"
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--extra", extra, "--quiet"]
    command += ["--universal", "--python-version", "3.11", "--no-header", "--no-annotate"]
    command += ["-c", f"requirements/{constraints}", "-o", str(target), *arguments]
    subprocess.run(command, cwd=ROOT, check=True)
    pins = target.read_text().splitlines()
    target.write_text(HEADER + "".join(f"{line}\n" for line in pins))
    return pins


if __name__ == "__main__":
    study = pin("study", "study", "constraints.txt", *sys.argv[1:])
    pin("dev", "dev", "study.txt", *sys.argv[1:])
    # The pins stand here in full: MLflow names an environment by this file's text, and would miss a `-r`.
    conda = "name: annoshift\nchannels:\n  - conda-forge\n  - nodefaults\n"
    conda += "dependencies:\n  - python=3.11\n  - pip\n  - pip:\n"
    (ROOT / "conda.yaml").write_text(HEADER + conda + "".join(f"      - {line}\n" for line in study))
    plain = 'python: "3.11"\nbuild_dependencies:\n  - pip\ndependencies:\n'
    (ROOT / "python_env.yaml").write_text(HEADER + plain + "".join(f"  - {line}\n" for line in study))
