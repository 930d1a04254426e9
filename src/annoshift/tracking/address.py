"""Where the tracking store is, and how to name it without its password."""

import os
import re
from pathlib import Path

from annoshift.util.errors import InputError

_DEFAULT = "sqlite:///mlflow.db"
_SECRETS = re.compile(r"(?<=//)\S*@|(?i:(?<=[?&;])\w*(password|passwd|pwd|secret|token)\w*=[^&;\s]*)")


def tracking_uri() -> str:
    """MLFLOW_TRACKING_URI, or else mlflow.db, with a file's path in full.

    A relative path starts at the project's folder, even from a queued DVC experiment.
    """
    uri = os.environ.get("MLFLOW_TRACKING_URI") or _DEFAULT
    file = sqlite_file(uri)
    return uri if file is None else uri_of(Path(os.environ.get("DVC_ROOT", "."), file).resolve(), like=uri)


def sqlite_file(uri: str) -> Path | None:
    if not uri.startswith("sqlite"):
        return None
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        return Path(make_url(uri).database or "").expanduser()
    except ArgumentError:
        raise InputError(f"MLFLOW_TRACKING_URI is {uri}. Write a file as sqlite:///PATH.") from None


def uri_of(file: Path, like: str = _DEFAULT) -> str:
    """With the characters escaped that a URI can't hold, and the driver and options of `like`."""
    from sqlalchemy import make_url

    return make_url(like).set(database=file.as_posix()).render_as_string()


def shown_uri() -> str:
    return without_passwords(tracking_uri())


def without_passwords(text: str) -> str:
    """The text without the user and password of any URI in it, before the host or among the options."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if uri.startswith("sqlite") or not uri:
        return text
    if given := re.search(r"//[^:@]*:(.{4,})@", uri):  # libraries also quote it, or parts of it, alone
        for part in sorted({given[1], *re.findall(r"[^/@#?:]{4,}", given[1])}, key=len, reverse=True):
            text = text.replace(part, "***")
    return _SECRETS.sub("", text)
