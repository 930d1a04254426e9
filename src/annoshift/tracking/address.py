"""Where the tracking store is."""

import os
import re
from pathlib import Path


def tracking_uri() -> str:
    """MLFLOW_TRACKING_URI, or else mlflow.db in the project's folder, even from a queued DVC experiment."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    if file := sqlite_file(uri):
        return f"sqlite:///{Path(os.environ.get('DVC_ROOT', '.'), file).resolve().as_posix()}"
    return uri


def shown_uri() -> str:
    return without_passwords(tracking_uri())


def without_passwords(text: str) -> str:
    """The text with the user and password taken out of any URI in it."""
    return re.sub(r"//[^/\s]*@", "//", text)


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix("sqlite:///")) if uri.startswith("sqlite:///") else None
