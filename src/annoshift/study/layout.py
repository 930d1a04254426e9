"""Where each stage's files lie, relative to the project's folder. dvc.yaml names the same paths."""

from pathlib import Path

PHANTOMS = Path("data/phantoms")  # as the source, this folder stands for drawn images
IMAGES = Path("data/ingested/images.npy")
MANIFEST = Path("data/ingested/manifest.csv")
SPLITS = Path("data/splits.csv")
CHECKS = Path("data/checks")
CHECKPOINTS = Path(".checkpoints")  # outside DVC, which deletes a stage's outputs before it reruns
CACHE = Path(".dvc/cache")
SCRATCH = Path(".dvc/tmp")
MODELS = Path("models")
RESULTS = Path("results")
FIGURES = RESULTS / "figures"
SYNTHETIC = RESULTS / "synthetic"
SWEEPS = RESULTS / "sweeps"
VERDICTS = RESULTS / "verdicts.json"
METRICS = RESULTS / "metrics.json"
SUMMARY = RESULTS / "summary.md"
WRITTEN = (IMAGES.parent, Path("data/variants"), Path("data/features"), CHECKPOINTS, MODELS, RESULTS)


def cases(variant: str) -> Path:
    """A domain's rows: image (its row in IMAGES), subject, grade, label and split."""
    return Path(f"data/variants/{variant}.csv")


def degraded(variant: str) -> Path:
    """A domain's own images, one per case. It holds none where the domain leaves the images alone."""
    return Path(f"data/variants/{variant}.npy")


def features(variant: str) -> Path:
    """The embeddings of IMAGES for the reference, and of `degraded` for a condition."""
    return Path(f"data/features/{variant}.npy")


def model(variant: str, role: str) -> Path:
    return MODELS / f"{variant}-{role}.safetensors"


def tuning(variant: str) -> Path:
    return RESULTS / "tuning" / f"{variant}.json"


def training(variant: str) -> Path:
    return RESULTS / "training" / f"{variant}.json"


def predictions(condition: str) -> Path:
    return RESULTS / "predictions" / f"{condition}.csv"
