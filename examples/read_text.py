"""Find and read the lines of text in a picture, with PP-OCRv4. Needs Pillow.

    python examples/fetch_ppocr.py ppocr
    python examples/read_text.py ppocr/det ppocr/rec [PICTURE]

The boxes are upright, which suits screenshots and straight scans.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

import outboard

try:
    from PIL import Image, ImageDraw, ImageFont, ImageOps
except ImportError:
    sys.exit(f"error: this example needs Pillow. Run {sys.executable} -m pip install pillow")

Box = tuple[int, int, int, int]  # Left, top, right and bottom.

SAMPLE = ("Outboard compiles Paddle models", "to native code", "Invoice 20481, total 365.75")
# PaddleOCR's own settings for these models.
LONGEST_SIDE, STRIDE, LINE_HEIGHT, NARROWEST_LINE = 960, 32, 48, 320
TEXT_THRESHOLD, BOX_THRESHOLD, UNSHRINK = 0.3, 0.6, 1.5


def render(lines: Sequence[str], size: int = 32) -> Image.Image:
    font = ImageFont.load_default(size)
    lines = [line.replace(" ", "  ") for line in lines]  # This font's spaces are very narrow.
    width = int(max(map(font.getlength, lines))) + 2 * size
    picture = Image.new("RGB", (width, (2 * len(lines) + 1) * size), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((size, (2 * row + 1) * size), line, "black", font)
    return picture


def open_picture(path: Path) -> Image.Image:
    with Image.open(path) as file:
        picture = ImageOps.exif_transpose(file).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")


def as_input(picture: Image.Image, width: int, height: int) -> npt.NDArray[np.float32]:
    """A batch of one, in blue-green-red planes from -1 to 1."""
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR), np.float32)
    return (pixels[None, :, :, ::-1] / np.float32(127.5) - 1).transpose(0, 3, 1, 2)


def regions(mask: npt.NDArray[np.bool_]) -> Iterator[list[tuple[int, ...]]]:
    """The (row, column) pairs of each connected patch of `mask`."""
    unseen = set(map(tuple, np.argwhere(mask).tolist()))
    while unseen:
        region = [unseen.pop()]
        for y, x in region:
            found = unseen.intersection([(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)])
            unseen -= found
            region += found
        yield region


def find_lines(detector: outboard.Model, picture: Image.Image) -> list[Box]:
    """A box around each line of text, in reading order."""
    scale = min(1, LONGEST_SIDE / max(picture.size))
    size = np.maximum(1, np.rint(np.array(picture.size) * scale / STRIDE)).astype(int) * STRIDE
    chances = detector(as_input(picture, *size))[0][0, 0]
    boxes = []
    for region in regions(chances > TEXT_THRESHOLD):
        points = np.array(region)[:, ::-1]
        low, high = points.min(axis=0), points.max(axis=0) + 1
        if min(high - low) < 3 or chances[points[:, 1], points[:, 0]].mean() < BOX_THRESHOLD:
            continue
        # The detector marks only the core of each line.
        margin = UNSHRINK * np.prod(high - low) / (2 * np.sum(high - low))
        corners = np.clip([low - margin, high + margin], 0, size) * picture.size / size
        left, top, right, bottom = np.rint(corners).astype(int).ravel().tolist()
        if left < right and top < bottom:
            boxes.append((left, top, right, bottom))
    return in_reading_order(boxes)


def in_reading_order(boxes: Sequence[Box]) -> list[Box]:
    rows: list[list[Box]] = []
    for box in sorted(boxes, key=lambda box: box[1] + box[3]):
        if not rows or (box[1] + box[3]) / 2 > rows[-1][0][3]:
            rows.append([])
        rows[-1].append(box)
    return [box for row in rows for box in sorted(row)]


def read_alphabet(dictionary: Path) -> list[str]:
    """The recogniser's classes: nothing, each line of the dictionary, and a space."""
    return ["", *dictionary.read_text("utf-8-sig").removesuffix("\n").split("\n"), " "]


def read_line(recognizer: outboard.Model, line: Image.Image, alphabet: Sequence[str]) -> str:
    width = max(1, round(line.width * LINE_HEIGHT / line.height))
    padding = [(0, 0)] * 3 + [(0, max(0, NARROWEST_LINE - width))]
    chances = recognizer(np.pad(as_input(line, width, LINE_HEIGHT), padding))[0][0]
    if chances.shape[1:] != (len(alphabet),):
        raise ValueError("the dictionary does not belong to this recogniser.")
    return "".join(alphabet[best] for best, _ in itertools.groupby(chances.argmax(axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("det", type=Path, help="the detector's folder")
    parser.add_argument("rec", type=Path, help="the recogniser's folder")
    parser.add_argument("picture", type=Path, nargs="?", help="by default, a rendered sample")
    parser.add_argument("--dictionary", type=Path, help="by default, REC/dictionary.txt")
    arguments = parser.parse_args()
    try:
        picture = open_picture(arguments.picture) if arguments.picture else render(SAMPLE)
        programs = [outboard.load(path) for path in (arguments.det, arguments.rec)]
        alphabet = read_alphabet(arguments.dictionary or arguments.rec / "dictionary.txt")
        print("Compiling. Later runs use the cache.", file=sys.stderr)
        detector, recognizer = map(outboard.compile, programs)
        for box in find_lines(detector, picture):
            print(f"{box!s:24} {read_line(recognizer, picture.crop(box), alphabet)}")
    except (outboard.OutboardError, OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
