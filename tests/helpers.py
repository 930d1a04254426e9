"""The readers, with the keywords of `diagnose`."""

from annoshift.core.settings import Settings
from annoshift.features import pictures
from annoshift.read import load as reading


def load(a, b=None, **keywords):
    return reading.load(a, b, Settings(**keywords))


def load_embedded(a, b=None, **keywords):
    return pictures.load(a, b, Settings(**keywords))
