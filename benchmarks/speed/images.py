"""Image files to embeddings: annoshift against a plain torchvision loop, and memory by number of images."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.speed.measure import Measured

_SIDE = 160
_TIMES_FASTER = 2
_EMBEDDING_BYTES = 2304 * 4


def measure(folder: Path | None = None, few: int = 1500, many: int = 6000, rounds: int = 3) -> dict[str, Any]:
    """On the PNG files under `folder`, or without one on synthetic images. Every run has its own process."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        files = (
            sorted(folder.resolve().rglob("*.png"))[:many] if folder else _synthetic(scratch / "drawn", many)
        )
        if len(files) <= few:
            raise SystemExit(f"{folder} needs more than {few} PNG files.")
        some, all_of_them = _two_domains(scratch / "few", files[:few]), _two_domains(scratch / "many", files)
        plain, ours = [], []
        for number in range(rounds):
            plain.append(_run("plain", some, scratch))
            ours.append(_run("ours", some, scratch / f"cache{number}"))
        large, again = (_run("ours", all_of_them, scratch / "cache") for _ in range(2))

    def median(runs: list[dict[str, float]], key: str) -> float:
        return statistics.median(run[key] for run in runs)

    return {
        "synthetic": folder is None,
        "few": few,
        "many": len(files),
        **{f"plain_{key}": median(plain, key) for key in plain[0]},
        **{f"our_{key}": median(ours, key) for key in ours[0]},
        "our_bytes_for_many": large["bytes"],
        "cached_seconds_for_many": again["seconds"],
    }


def lines(folder: Path | None = None, **sizes: int) -> list[Measured]:
    """`measure`, for the benchmark's table."""
    found = measure(folder, **sizes)
    few, many, ours, plain = (found[key] for key in ("few", "many", "our_seconds", "plain_seconds"))
    kind = "synthetic images" if found["synthetic"] else "images"
    small, large = found["our_bytes"], found["our_bytes_for_many"]
    growth = (large - small) / (many - few) - _EMBEDDING_BYTES
    return [
        Measured(
            f"{few:,} {kind} to embeddings, against a plain torchvision loop",
            f"{plain / ours:.1f}× ({ours:.1f} s against {plain:.1f} s; "
            f"{found['plain_processor'] / found['our_processor']:.1f}× in processor time)",
            f"{_TIMES_FASTER}×",
            plain / ours >= _TIMES_FASTER,
        ),
        Measured(f"{many:,} {kind} again, from the cache", f"{found['cached_seconds_for_many']:.1f} s"),
        Measured(
            f"peak memory for {few:,} and {many:,} {kind}",
            f"{small / 1e9:.2f} and {large / 1e9:.2f} GB: {growth / 1e3:.1f} kB an image, embeddings aside",
            f"under half an image's pixels ({_SIDE**2 / 2e3:.1f} kB)",
            growth < _SIDE**2 / 2,
        ),
    ]


def _synthetic(folder: Path, count: int) -> list[Path]:
    import numpy as np
    from PIL import Image

    folder.mkdir()
    rng, files = np.random.default_rng(0), [folder / f"{number}.png" for number in range(count)]
    for file in files:
        coarse = Image.fromarray(rng.integers(0, 256, (40, 40), dtype=np.uint8))
        coarse.resize((_SIDE, _SIDE)).save(file, compress_level=1)
    return files


def _two_domains(folder: Path, files: list[Path]) -> Path:
    for number, file in enumerate(files):
        link = folder / "ab"[number % 2] / str(number // 2 % 2) / f"{number}.png"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    return folder


def _run(who: str, folder: Path, cache: Path) -> dict[str, float]:
    code = f"import sys; from benchmarks.speed import images; images._timed(images._{who}, *sys.argv[1:])"
    between = ["sh", "-c", '"$@"; exit $?', "sh"]  # a child's peak memory starts at its parent's
    command = [*between, sys.executable, "-c", code, str(folder), str(cache)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return json.loads(done.stdout)


def _timed(work: Callable[[str, str], object], folder: str, cache: str) -> None:
    """Imports are left out, for both sides. Loading the weights is counted."""
    import torchvision  # noqa: F401

    import annoshift.inputs.load  # noqa: F401

    start, processor = time.perf_counter(), time.process_time()
    work(folder, cache)
    seconds, processor = time.perf_counter() - start, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"seconds": seconds, "processor": processor, "bytes": peak}))


def _ours(folder: str, cache: str) -> object:
    """With the checks of each file, the search for duplicates, and filling the cache."""
    from annoshift.core.settings import Settings
    from annoshift.inputs.load import load

    return load(folder, None, Settings(domain="site", image_size=_SIDE, cache=cache))


def _plain(folder: str, cache: str) -> object:
    """The same weights and size, to the last pooled layer, in batches of 32."""
    import torch
    from torchvision import datasets, models, transforms

    from annoshift.inputs.image.weights import read_state, resnet18_weights

    network = models.resnet18()
    network.load_state_dict(read_state(resnet18_weights()))
    network.fc = torch.nn.Identity()
    network.eval()
    normalize = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    prepare = transforms.Compose([transforms.Resize((_SIDE, _SIDE)), transforms.ToTensor(), normalize])
    batches = torch.utils.data.DataLoader(datasets.ImageFolder(folder, prepare), batch_size=32)
    with torch.no_grad():
        return torch.cat([network(batch) for batch, _ in batches])
