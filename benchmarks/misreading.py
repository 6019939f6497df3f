"""Counts the characters that PP-OCRv6 small misreads: exact, fast, and after `quantize`.

It runs RapidOCR on rendered pages, in an environment that it installs. Both models are calibrated
on a few pages, and are judged on others.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import outboard
from outboard.formats.locate import locate
from page_engines import ONNX_FILES
from page_pictures import worn_page

ROOT = Path(__file__).resolve().parent.parent
_CALIBRATION = range(1000, 1004)


def edit_distance(first: str, second: str) -> int:
    steps = row = np.arange(len(second) + 1)
    letters = np.array(list(second), "U1")
    for count, letter in enumerate(first, 1):
        best = np.append(count, np.minimum(row[1:] + 1, row[:-1] + (letters != letter)))
        row = np.minimum.accumulate(best - steps) + steps
    return int(row[-1])


def reader(files: dict[str, Path], alphabet: Path, precision: str = "exact") -> Any:
    from rapidocr import RapidOCR

    os.environ["OUTBOARD_PRECISION"] = precision
    settings = {f"{stage}.model_path": str(path) for stage, path in files.items()}
    settings |= {"Rec.rec_keys_path": str(alphabet), "Global.log_level": "error"}
    return RapidOCR(params=settings | {"Global.use_cls": False})


def inputs_of(tool: Any) -> dict[str, list[np.ndarray]]:
    """What the detector and the recogniser are given on the pages for calibration."""
    samples: dict[str, list[np.ndarray]] = {"Det": [], "Rec": []}
    for stage, kept in zip((tool.text_det, tool.text_rec), samples.values(), strict=True):
        stage.session = lambda x, kept=kept, run=stage.session: kept.append(x) or run(x)
    for seed in _CALIBRATION:
        tool(worn_page(seed)[0])
    return samples


def print_row(title: str, tool: Any, pages: list[tuple[bytes, list[str]]]) -> None:
    """Spaces do not count, since a line may be found in pieces."""
    tool(pages[0][0])
    start = time.perf_counter()
    read = ["".join(tool(picture).txts or ()).replace(" ", "") for picture, _ in pages]
    seconds = (time.perf_counter() - start) / len(pages)
    true = ["".join(lines).replace(" ", "") for _, lines in pages]
    wrong, total = sum(map(edit_distance, read, true)), sum(map(len, true))
    print(f"| {title} | {wrong} of {total} | {wrong / total:.2%} | {seconds:.2f} |", flush=True)


def measure(options: argparse.Namespace, folder: Path) -> None:
    import rapidocr

    outboard.integrations.rapidocr.install()
    models = Path(rapidocr.__file__).with_name("models")
    files = {stage: models / ONNX_FILES[stage] for stage in ("Det", "Rec")}
    (alphabet := folder / "alphabet.txt").write_text(
        locate(files["Rec"]).metadata()["character"], "utf-8"
    )
    pages = list(map(worn_page, range(options.pages)))
    print("| Arithmetic | Misread | Share | Seconds a page |\n|---|--:|--:|--:|")
    for precision in "exact", "fast":
        print_row(precision, reader(files, alphabet, precision), pages)
    (tool := reader(files, alphabet))(pages[0][0])  # It opens its models on first use.
    for stage, samples in inputs_of(tool).items():
        outboard.to_paddle(outboard.quantize(outboard.load(files[stage]), samples), folder / stage)
    print_row("int8", reader({x: folder / x / "inference.json" for x in files}, alphabet), pages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=24)
    parser.add_argument("--here", action="store_true", help="use this Python's RapidOCR")
    if (options := parser.parse_args()).here:
        with tempfile.TemporaryDirectory() as folder:
            return measure(options, Path(folder))
    sys.path += [str(ROOT / folder) for folder in ("tools", "examples", "tests/support")]
    from ocr_tools import ocr_python

    command = [ocr_python(), *sys.argv, "--here"]
    sys.exit(subprocess.call(command, env=os.environ | {"PYTHONPATH": str(ROOT / "src")}))


if __name__ == "__main__":
    main()
