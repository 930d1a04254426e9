"""`annoshift cache`."""

import os
import time
from pathlib import Path

from annoshift.cli import main
from annoshift.read.images.cache import Cache, digest


def test_pruning_goes_by_last_use_and_leaves_other_files(tmp_path, capsys):
    cache, keys = Cache(tmp_path), [digest(number) for number in range(4)]
    for key in keys:
        cache.put("embeddings/some", key, bytes(999_996))
    for entry in cache.entries():
        days = 10 * (1 + [key[2:] for key in keys].index(entry.path[-30:]))
        os.utime(entry.path, (time.time() - days * 86_400,) * 2)
    cache.get("embeddings/some", keys[3])
    (mine := tmp_path / "format-1/embeddings/notes.txt").write_text("mine")

    def left_after(*flags):
        assert main(["cache", "--cache", str(tmp_path), *flags]) == 0
        return [k for k, key in enumerate(keys) if cache.has("embeddings/some", key)]

    assert left_after() == [0, 1, 2, 3] and "embeddings: 4 files, 4.0 MB" in capsys.readouterr().out
    assert left_after("--older-than", "25") == [0, 1, 3]
    assert left_after("--max-size", "0.002") == [0, 3]
    assert left_after("--clear") == [] and mine.exists()
    assert main(["cache", "--cache", str(tmp_path), "--max-size=-1"]) == 2


def test_only_the_user_may_read_a_cache_wherever_it_lies(tmp_path):
    (old := tmp_path / "old/format-1").mkdir(0o755, parents=True)
    Cache.at(str(old.parent))
    (cache := Cache.at(str(tmp_path / "new"))).put("pictures", digest(1), b"pixels")
    (entry,) = cache.entries()
    assert [Path(path).stat().st_mode & 0o077 for path in (old, tmp_path / "new/format-1", entry.path)] == [
        0
    ] * 3
