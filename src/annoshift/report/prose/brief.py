"""The four answers that a page's first screen gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Brief:
    """Each is a sentence or two for a clinician, with no term that needs looking up."""

    what: str  # differs
    size: str
    certainty: str
    action: str
