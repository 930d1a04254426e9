"""The readers with the keywords of `diagnose`, and a reference for embeddings."""

from annoshift.core.settings import Settings
from annoshift.inputs import load as embedding
from annoshift.inputs.image.resnet import run, trunk
from annoshift.inputs.image.weights import read_state
from annoshift.read import load as reading


def load(a, b=None, **keywords):
    return reading.load(a, b, Settings(**keywords))


def load_embedded(a, b=None, **keywords):
    return embedding.load(a, b, Settings(**keywords))


def embed(images, weights):
    """By the plain network, which the faster one must match."""
    return run(trunk(read_state(weights)), images)


def answer(result):
    return result._report().answer()


def brief(result):
    return result._report().brief()


def methods(result):
    return result._report().methods()
