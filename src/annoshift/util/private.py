"""Messages that name files or patients, which only the user's own screen may show."""

from __future__ import annotations


class Private(str):
    """A message whose text names nobody, so that any report may keep it. `named` says it with the names.

    Formatting or joining gives the plain text, so a name is never passed on by mistake. `+` keeps both.
    """

    named: str

    def __new__(cls, text: str, named: str = "") -> Private:
        message = super().__new__(cls, text)
        message.named = named or text
        return message

    def __add__(self, after: str) -> Private:
        return Private(f"{self}{after}", f"{self.named}{with_names(after)}")

    def __radd__(self, before: str) -> Private:
        return Private(f"{before}{self}", f"{with_names(before)}{self.named}")

    def __repr__(self) -> str:
        """Python's prompt is the user's own screen, so `result.warnings` shows the names there."""
        return repr(self.named)


def private(text: str, named: str, *, shown: bool = False) -> str:
    """A message in both wordings. If the user asked that names be `shown`, every output has them."""
    return named if shown else Private(text, named)


def with_names(message: str) -> str:
    """Any message as the terminal prints it."""
    return message.named if isinstance(message, Private) else message
