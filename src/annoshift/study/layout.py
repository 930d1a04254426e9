"""Where each stage's files lie, relative to the project's folder. dvc.yaml names the same paths."""

from pathlib import Path

PHANTOMS = Path("data/phantoms")  # as the source, this folder stands for drawn images
IMAGES = Path("data/ingested/images.npy")
MANIFEST = Path("data/ingested/manifest.csv")
SOURCE = Path("data/ingested/source.txt")  # names what DVC can't see of the source
SPLITS = Path("data/splits.csv")
VARIANTS = Path("data/variants")
FEATURES = Path("data/features")
CHECKS = Path("data/checks")
VALIDATION = CHECKS / "runs.json"
VALIDATION_REPORT = CHECKS / "validation.md"
CHECKPOINTS = Path(".checkpoints")  # unfinished work, in a folder for each version of the code
EMBEDDINGS = CHECKPOINTS / ".embeddings"
FITS = CHECKPOINTS / ".fits"
LOCK = Path("dvc.lock")
SCRATCH = Path(".dvc/tmp")
MODELS = Path("models")
RESULTS = Path("results")
FIGURES = RESULTS / "figures"
CORRECTIONS = RESULTS / "corrections"
OPTUNA = RESULTS / "optuna"
TUNING = RESULTS / "tuning"
TRAINING = RESULTS / "training"
PREDICTIONS = RESULTS / "predictions"
DIAGNOSTICS = RESULTS / "diagnostics"
POOL = RESULTS / "pool"
LOGGED = RESULTS / "logged.txt"  # neither git nor DVC carries it, so a clone logs to its own store
SYNTHETIC = RESULTS / "synthetic"
SWEEPS = RESULTS / "sweeps"
VERDICTS = RESULTS / "verdicts.json"
METRICS = RESULTS / "metrics.json"
SUMMARY = RESULTS / "summary.md"
WRITTEN = (IMAGES.parent, VARIANTS, FEATURES, Path("data/made"), CHECKPOINTS, MODELS, RESULTS)


def index(stage: str) -> Path:
    """What each of a stage's outputs was made from."""
    return Path(f"data/made/{stage}.json")


def cases(variant: str) -> Path:
    """A domain's rows: image (its row in IMAGES), subject, grade, label and split."""
    return Path(f"data/variants/{variant}.csv")


def degraded(variant: str) -> Path:
    """A domain's own images, one per case. It holds none where the domain leaves the images alone."""
    return Path(f"data/variants/{variant}.npy")


def features(variant: str) -> Path:
    """The embeddings of IMAGES for the reference, and of `degraded` for a condition."""
    return Path(f"data/features/{variant}.npy")


def correction(condition: str) -> Path:
    """The estimated difference between the scanners, and what matches them. Null unless it is asked for."""
    return CORRECTIONS / f"{condition}.json"


def corrected(condition: str, in_b: bool) -> Path:
    """The embeddings of one side's corrected images, one per case, if the correction changes them."""
    return Path(f"data/features/{condition}-corrected-{'b' if in_b else 'a'}.npy")


def corrected_models(condition: str) -> Path:
    return MODELS / f"{condition}-corrected"


def model(variant: str, role: str) -> Path:
    if role.startswith("corrected_"):
        return corrected_models(variant) / f"{role.removeprefix('corrected_')}.safetensors"
    return MODELS / f"{variant}-{role}.safetensors"


def fold_models(model: Path) -> Path:
    """The same head, fitted once without each fold."""
    return model.with_suffix(".folds.safetensors")


def diagnostics(condition: str) -> Path:
    return DIAGNOSTICS / f"{condition}.json"


def pooling(condition: str) -> Path:
    return POOL / f"{condition}.json"


def scanner_figure(condition: str) -> Path:
    return DIAGNOSTICS / f"{condition}.png"


def figure(kind: str, condition: str) -> Path:
    return FIGURES / f"{kind}_{condition}.png"


def figures(condition: str) -> dict[str, Path]:
    """Those that were drawn for a condition, by their captions."""
    kinds = {
        "Its path": "flowchart",
        "The scanners": "scanners",
        "Its path once corrected": "flowchart-corrected",
    }
    return {said: figure(kind, condition) for said, kind in kinds.items() if figure(kind, condition).exists()}


def tuning(variant: str) -> Path:
    return TUNING / f"{variant}.json"


def training(variant: str) -> Path:
    return TRAINING / f"{variant}.json"


def predictions(condition: str) -> Path:
    return PREDICTIONS / f"{condition}.csv"
