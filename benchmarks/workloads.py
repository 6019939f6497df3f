"""The models and inputs of the race, fetched or made on first use."""

from __future__ import annotations

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "tools"), str(ROOT / "examples")]

from environments import environment, paddle_python  # noqa: E402
from fetch_ppocr import fetch  # noqa: E402

HOME = platformdirs.user_cache_path("outboard-benchmarks")
BASELINE_PADDLE = "3.2.2"  # 3.3 crashes in oneDNN.
_OCR = ("det", "rec", "cls")

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    """One pass is a call for each of `shapes`."""

    title: str
    model: str
    shapes: tuple[Shape, ...]
    # For a model that is not built in: the folder that it is copied from.
    source: Path | None = None

    @property
    def label(self) -> str:
        sizes = "×".join(map(str, self.shapes[0]))
        return f"{self.title}, {sizes if len(self.shapes) == 1 else f'{len(self.shapes)} sizes'}"

    @property
    def folder(self) -> Path:
        return HOME / self.model

    def prepare(self) -> list[Path]:
        """Make sure of the model in both formats; returns the input files."""
        if self.source:
            self.folder.mkdir(parents=True, exist_ok=True)
            for name, older in (
                ("inference.pdmodel", "__model__"),
                ("inference.pdiparams", "__params__"),
            ):
                file = self.source / name
                shutil.copyfile(file if file.exists() else self.source / older, self.folder / name)
        elif self.model in _OCR:
            fetch(HOME)
        elif not (self.folder / "inference.pdiparams").exists():
            _quietly(paddle_python("2.6.2"), ROOT / "benchmarks/export.py", self.model, self.folder)
        if self.source or not (self.folder / "model.onnx").exists():
            _convert(self.folder)
        paths = [self.folder / f"input_{'x'.join(map(str, shape))}.npy" for shape in self.shapes]
        for path, shape in zip(paths, self.shapes, strict=True):
            rng = np.random.default_rng(0)
            np.save(path, _text(shape, rng) if len(shape) == 4 else rng.standard_normal(shape, "f"))
        return paths


MAIN = (
    Workload("PP-OCRv4 det", "det", ((1, 3, 640, 640),)),
    Workload("PP-OCRv4 rec", "rec", ((6, 3, 48, 320),)),
    Workload("PP-OCR cls", "cls", ((6, 3, 48, 192),)),
    Workload("ResNet-50", "resnet50", ((1, 3, 224, 224),)),
    Workload("MobileNetV3", "mobilenet_v3_large", ((1, 3, 224, 224),)),
    Workload("Encoder", "encoder", ((1, 128, 384),)),
)
CLASSIFIERS = MAIN[3:5]
# More sizes than an engine's cache of plans is likely to hold, as a stream of real pages has.
_PAGES = tuple((1, 3, 32 * (8 + k * 5 % 13), 32 * (9 + k * 7 % 12)) for k in range(12))
_LINES = tuple((1 + k % 4, 3, 48, 96 + k * 131 % 500) for k in range(24))
VARIED = (
    Workload("PP-OCRv4 det", "det", _PAGES),
    Workload("PP-OCRv4 rec", "rec", _LINES),
    Workload("PP-OCRv4 det", "det", ((1, 3, 416, 736),)),
    Workload("PP-OCRv4 rec", "rec", ((1, 3, 48, 777),)),
    Workload("MobileNetV3", "mobilenet_v3_large", ((3, 3, 201, 257),)),
)


def own_workload(written: str) -> Workload:
    """From TITLE=FOLDER=1x3x224x224: a legacy model with one float32 input."""
    title, folder, sizes = written.split("=")
    return Workload(title, f"own/{title}", (tuple(map(int, sizes.split("x"))),), Path(folder))


def python_for(engine: str) -> Path:
    if engine in ("paddle", "oracle"):
        return paddle_python(BASELINE_PADDLE)
    if engine == "outboard":
        return Path(sys.executable)
    return environment("peers", "onnxruntime", "openvino")


def _quietly(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def _convert(folder: Path) -> None:
    # Paddle2ONNX 2.1.0 fails on these models.
    packages = (
        "paddlepaddle==2.6.2",
        "numpy==1.26.4",
        "setuptools",
        "packaging",
        "paddle2onnx==1.3.1",
    )
    _quietly(
        environment("paddle2onnx", *packages).with_name("paddle2onnx"),
        *("--model_dir", folder, "--save_file", folder / "model.onnx", "--opset_version", "17"),
        *("--model_filename", "inference.pdmodel", "--params_filename", "inference.pdiparams"),
    )


def _text(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Rendered words: on noise a detector finds nothing, and agreement would prove little."""
    batch, channels, height, width = shape
    font, pictures = ImageFont.load_default(32), []
    for _ in range(batch):
        picture = Image.new("L", (width, height), 255)
        for top in range(4, height - 32, 64):
            letters = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz    "), width // 20))
            ImageDraw.Draw(picture).text((8, top), letters, 0, font)
        pictures.append([np.asarray(picture, np.float32) / 127.5 - 1] * channels)
    return np.array(pictures)
