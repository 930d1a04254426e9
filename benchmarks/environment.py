"""A virtual environment for a peer, whose packages needn't agree with ours."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def environment(folder: Path, *installs: Sequence[str]) -> Path:
    """Its Python. Each of `installs` is the arguments of one `pip install`, which runs once."""
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not (stamp := folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        stamp.touch()
    return python
