"""Record definitions/FAMILY.py with real Paddle, into recorded/FAMILY.tar.xz."""

import argparse
import sys
import tarfile
import tempfile
from pathlib import Path

from oracle import HERE, export


def anonymous(info):
    info.uid = info.gid = info.mtime = 0
    info.uname = info.gname = ""
    return info


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family")
    parser.add_argument("--only", default="", help="record matching cases, and keep the others")
    args = parser.parse_args()
    archive = HERE / "recorded" / f"{args.family}.tar.xz"
    with tempfile.TemporaryDirectory() as folder:
        if args.only and archive.exists():
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        if not export(HERE / "definitions" / f"{args.family}.py", folder, "--only", args.only):
            return "nothing was recorded"
        with tarfile.open(archive, "w:xz") as tar:
            for case in sorted(Path(folder).iterdir()):
                tar.add(case, case.name, filter=anonymous)
    return None


if __name__ == "__main__":
    sys.exit(main())
