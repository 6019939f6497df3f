"""Compare Outboard with real Paddle on random models. A name and a seed repeat a case.

Each file of fuzzers/ lists FUZZERS: functions from a random.Random to a Case. Cases that Paddle
itself refuses are skipped.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from oracle import HERE, RELEASES, export

# isort: split
from recordings import ALL_ENGINES, ENGINES, check_case


def failures(folder, engines):
    for case in sorted(folder.iterdir()):
        for engine in engines:
            try:
                check_case(case, engine)
            except Exception as error:
                print(f"FAIL {case.name} [{engine}]: {' '.join(str(error).split())[:300]}")
                yield case
                break


def main():
    families = sorted(path.stem for path in (HERE / "fuzzers").glob("*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"default: {' '.join(families)}")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10, help="seeds for each fuzzer")
    parser.add_argument("--only", default="", help="run the cases whose names match")
    parser.add_argument(
        "--engine", action="append", choices=ALL_ENGINES, help=f"default: {' '.join(ENGINES)}"
    )
    parser.add_argument("--paddle", action="append", help=f"default: {' '.join(RELEASES)}")
    parser.add_argument("--keep", type=Path, help="copy failing cases to this folder")
    parser.add_argument("--verbose", action="store_true", help="show why Paddle refuses cases")
    args = parser.parse_args()
    total = failed = 0
    for family in args.families or families:
        with tempfile.TemporaryDirectory() as scratch:
            options = "--only", args.only, "--seeds", args.seed, args.count
            source, releases = HERE / "fuzzers" / f"{family}.py", args.paddle or RELEASES
            export(source, scratch, *options, releases=releases, quiet=not args.verbose)
            total += len(list(Path(scratch).iterdir()))
            for case in failures(Path(scratch), args.engine or ENGINES):
                failed += 1
                if args.keep:
                    shutil.copytree(case, args.keep / case.name, dirs_exist_ok=True)
    print(f"{total - failed} passed, {failed} failed")
    return bool(failed or not total)


if __name__ == "__main__":
    sys.exit(main())
