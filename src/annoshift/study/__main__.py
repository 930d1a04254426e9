"""`python src/annoshift/study STAGE [CONDITION]` runs a stage; `... launch STEP`, an entry point."""

import errno
import logging
import sys
from importlib import import_module
from pathlib import Path

# A stage's name, and the module and function that run it. Each is imported only when asked for.
_STAGES = {
    "check": "check:run",
    "store": "check:store",
    "ingest": "ingest:run",
    "validate_source": "validate:source",
    "split": "split:run",
    "variant": "variants:run",
    "validate_variants": "validate:variants",
    "embed": "embed:run",
    "correct": "correct:run",
    "tune": "tune:run",
    "train": "train:run",
    "synthetic": "scenarios:run",
    "sweeps": "sweeps:run",
    "aggregate": "aggregate:run",
    "log": "log:run",
}


def main(arguments: list[str]) -> int:
    from annoshift.util.errors import InputError, require_extra

    logging.basicConfig(format="%(message)s")
    logging.getLogger().handlers[0].setLevel(logging.WARNING)  # some libraries lower their own level
    name, *rest = arguments or [""]
    try:
        require_extra("study", "dvc", "mlflow", "pydantic")
        if name == "launch":
            return import_module("annoshift.study.launch").main(rest)
        if name not in _STAGES:
            raise InputError(f"There is no stage {name!r}. Choose one of: {', '.join(_STAGES)}.")
        params = import_module("annoshift.study.params").load()
        module, function = _STAGES[name].split(":")
        getattr(import_module(f"annoshift.study.{module}"), function)(params, *rest)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        place = error.filename or f"the files in {Path.cwd()}"
        fix = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Mend that"
        cause = error.strerror or error
        print(
            f"Error: Can't use {place}: {cause}. {fix}, then run the same command to resume.", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    if not __package__:
        # DVC hashes this checkout's code, so that must be the code that runs, whichever copy is installed.
        here = Path(__file__).resolve().parent
        sys.path[:] = [str(here.parents[1]), *(entry for entry in sys.path if Path(entry).resolve() != here)]
    sys.exit(main(sys.argv[1:]))
