"""Times OCR tools from an encoded picture to its text, with PP-OCRv6 small.

    python benchmarks/pages.py
    python benchmarks/pages.py --paddle-models ~/.paddlex/official_models

It needs Linux, and installs each tool in an environment of its own. PaddleOCR takes part if
--paddle-models has the folders PP-OCRv6_small_det and PP-OCRv6_small_rec.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from contest import Contestant
from outboard.formats.locate import locate
from page_engines import ENGINES, ONNX_FILES
from page_pictures import PICTURES
from workloads import BASELINE_PADDLE, HOME, ROOT

sys.path.append(str(ROOT / "tests" / "support"))

from environments import environment
from ocr_tools import ocr_python

FOLDER = HOME / "pages"
# By engine and picture: what each run answered.
Answers = dict[str, dict[str, list[dict[str, Any]]]]


def python_for(engine: str) -> Path:
    if engine in ("rapidocr-openvino", "faster-paddle"):
        return environment("page-peers", "rapidocr==3.10.0", "openvino", "faster-paddle==1.0.4")
    if engine == "rapidocrlite":  # It has RapidOCR's import name.
        return environment("rapidocrlite", "rapidocrlite==5.0.0a15")
    if engine == "paddleocr-paddle":
        tools = f"paddlepaddle=={BASELINE_PADDLE}", "paddleocr==3.7.0", "setuptools"
        return environment("paddleocr", "--no-compile", *tools)
    return ocr_python()


class Reader(Contestant):
    def __init__(self, engine: str, models: Path, threads: int) -> None:
        self.start(python_for(engine), "page_engines.py", [engine, str(models), threads], threads)


def prepare() -> None:
    """Draws the pictures, and takes the models from RapidOCR's wheel."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, draw in PICTURES.items():
        (FOLDER / name).write_bytes(draw())
    (models,) = ocr_python().parents[1].glob("lib/*/site-packages/rapidocr/models")
    for name in ONNX_FILES.values():
        shutil.copyfile(models / name, FOLDER / name)
    alphabet = locate(FOLDER / ONNX_FILES["Rec"]).metadata()["character"]
    (FOLDER / "alphabet.txt").write_text(alphabet, "utf-8")


def measure(models: dict[str, Path], threads: int, rounds: int) -> Answers:
    """The engines take turns. A first round, in which each meets each size, is not counted."""
    answers: Answers = {engine: defaultdict(list) for engine in models}
    for engine in (engine for engine in models if engine.endswith("outboard")):
        with Reader(engine, models[engine], threads) as reader:  # This fills the cache.
            reader.run([FOLDER / "photo.jpg"])
    with ExitStack() as stack:
        readers = [(x, stack.enter_context(Reader(x, models[x], threads))) for x in models]
        for turn in range(rounds + 1):
            first = turn % len(readers)
            for picture in PICTURES:
                for engine, reader in readers[first:] + readers[:first]:
                    answer = reader.run([FOLDER / picture])
                    answers[engine][picture] += [answer] if turn else []
    return answers


def print_table(answers: Answers, clock: str) -> None:
    """Each tool is compared with the first, in speed and in the lines that it reads."""

    def seconds(engine: str) -> list[float]:
        return [statistics.median(x[clock] for x in runs) for runs in answers[engine].values()]

    def lines(engine: str) -> Counter[str]:
        return Counter(line for runs in answers[engine].values() for line in runs[-1]["lines"])

    first, names = next(iter(answers)), " | ".join(f"{Path(x).stem}, s" for x in PICTURES)
    print(f"\n| Tool | {names} | Time, relative | Peak MB | Same lines |")
    print("|---|" + "--:|" * (len(PICTURES) + 3))
    for engine, pictures in answers.items():
        ratios = (a / b for a, b in zip(seconds(engine), seconds(first), strict=True))
        peak = max(run["megabytes"] for runs in pictures.values() for run in runs)
        cells = [engine, *(f"{x:.2f}" for x in seconds(engine))]
        cells += [f"{statistics.geometric_mean(ratios):.2f}", f"{peak:.0f}"]
        cells.append(f"{(lines(engine) & lines(first)).total()} of {lines(engine).total()}")
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--engines", nargs="+", choices=list(ENGINES), default=list(ENGINES))
    parser.add_argument("--paddle-models", type=Path, metavar="FOLDER")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    options = parser.parse_args()
    os.environ["PYTHONPATH"] = str(ROOT / "src")
    prepare()
    for is_paddleocr, models in (False, FOLDER), (True, options.paddle_models):
        engines = [x for x in options.engines if x.startswith("paddleocr") == is_paddleocr]
        if engines and models:
            answers = measure(dict.fromkeys(engines, models), options.threads, options.rounds)
            print_table(answers, options.clock)


if __name__ == "__main__":
    main()
