"""`python src/annoshift/study STAGE` runs a stage of dvc.yaml; `... launch STEP`, an entry point."""

import atexit
import errno
import gc
import logging
import signal
import sys
from importlib import import_module
from pathlib import Path


def main(arguments: list[str]) -> int:
    from annoshift.study import stages
    from annoshift.util.errors import InputError, require_extra
    from annoshift.util.progress import print_any_character

    print_any_character()
    logging.basicConfig(format="%(message)s")
    logging.getLogger().handlers[0].setLevel(logging.WARNING)  # some libraries lower their own level
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that open runs end as killed
    name, *rest = arguments or [""]
    try:
        require_extra("study", "dvc", "mlflow", "pydantic")
        if name == "launch":
            return import_module("annoshift.study.launch").main(rest)
        if name == "store":  # for run.py, before `mlflow run` meets it
            return import_module("annoshift.study.launch").prepare_store()
        if name not in stages.NAMES:
            raise InputError(f"There is no stage {name!r}. Choose one of: {', '.join(stages.NAMES)}.")
        params = import_module("annoshift.study.params").load()
        import_module(f"annoshift.study.stages.{name}").run(params)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        place = error.filename or f"the files in {Path.cwd()}"
        fix = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else "Mend that"
        cause = f"Can't use {place}: {error.strerror or error}"
        print(f"Error: {cause}. {fix}, then run the same command to resume.", file=sys.stderr)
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
    gc.set_threshold(100_000)  # each stage imports MLflow, and a quarter of that went to collecting garbage
    atexit.register(gc.freeze)
    sys.exit(main(sys.argv[1:]))
