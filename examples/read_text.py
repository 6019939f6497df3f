"""Find and read the lines of text in a picture, with PP-OCRv4. Needs Pillow.

    python examples/fetch_ppocr.py ppocr
    python examples/read_text.py ppocr/det ppocr/rec [PICTURE] [--draw boxes.png]

Lines may be tilted by up to 45 degrees, as in a photo or a crooked scan.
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
    from PIL import Image, ImageDraw, ImageFont, ImageOps, ImageTransform
except ImportError:
    sys.exit(f"error: this example needs Pillow. Run {sys.executable} -m pip install pillow")

Points = npt.NDArray[np.complex128]  # Each is x + y * 1j, so that a product turns it.

SAMPLE = ("Outboard compiles Paddle models", "to native code", "Invoice 20481, total 365.75")
# PaddleOCR's own settings for these models.
LONGEST_SIDE, STRIDE, LINE_HEIGHT, NARROWEST_LINE = 960, 32, 48, 320
TEXT_THRESHOLD, BOX_THRESHOLD, UNSHRINK = 0.3, 0.6, 1.5
# The tilts that a box may have. The slightest come first, and win ties.
DIRECTIONS = np.exp(1j * np.radians(sorted(np.arange(-45, 45, 0.25), key=abs)))
INK = (230, 0, 90)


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
        picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith("I;16"):  # Scanners write these, and `convert` would clip them.
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture = picture.convert("RGBA")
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


def enclose(points: Points) -> tuple[complex, complex, complex]:
    """The smallest rectangle around some pixels: its centre, width + height * 1j, and direction."""
    # Only the ends of each row can touch it.
    points = points[np.lexsort((points.real, points.imag))]
    ends = np.diff(points.imag, prepend=-1).astype(bool) | np.diff(points.imag, append=-1).astype(
        bool
    )
    upright = points[ends, None] / DIRECTIONS
    low = upright.real.min(axis=0) + 1j * upright.imag.min(axis=0)
    high = upright.real.max(axis=0) + 1j * upright.imag.max(axis=0)
    sizes = high - low + (1 + 1j)
    best = np.argmin(sizes.real * sizes.imag)
    return (low + high)[best] / 2 * DIRECTIONS[best], sizes[best], DIRECTIONS[best]


def find_lines(detector: outboard.Model, picture: Image.Image) -> list[Points]:
    """The corners of a box around each line of text, clockwise from top left, in reading order."""
    scale = min(1, LONGEST_SIDE / max(picture.size))
    size = np.maximum(1, np.rint(np.array(picture.size) * scale / STRIDE)).astype(int) * STRIDE
    chances = detector(as_input(picture, *size))[0][0, 0]
    x_scale, y_scale = picture.size / size
    boxes = []
    for region in regions(chances > TEXT_THRESHOLD):
        rows, columns = np.array(region).T
        centre, core, direction = enclose(columns + 1j * rows + (0.5 + 0.5j))
        if min(core.real, core.imag) < 3 or chances[rows, columns].mean() < BOX_THRESHOLD:
            continue
        # The detector marks only the core of each line.
        margin = UNSHRINK * core.real * core.imag / (2 * (core.real + core.imag))
        half = core / 2 + margin * (1 + 1j)
        corners = centre + direction * np.array([-half, half.conjugate(), half, -half.conjugate()])
        boxes.append(corners.real * x_scale + 1j * corners.imag * y_scale)
    return in_reading_order(boxes)


def in_reading_order(boxes: Sequence[Points]) -> list[Points]:
    tilt = np.exp(1j * np.angle(sum(box[1] - box[0] for box in boxes)))
    upright = [box / tilt for box in boxes]
    rows: list[list[int]] = []
    for index in sorted(range(len(boxes)), key=lambda i: upright[i].mean().imag):
        if not rows or upright[index].mean().imag > upright[rows[-1][0]].imag.max():
            rows.append([])
        rows[-1].append(index)
    return [boxes[i] for row in rows for i in sorted(row, key=lambda i: upright[i][0].real)]


def pairs(points: Points) -> list[tuple[float, float]]:
    return [(point.real, point.imag) for point in points.tolist()]


def cut_out(picture: Image.Image, box: Points) -> Image.Image:
    """What is in `box`, turned upright."""
    width, height = (max(1, round(abs(corner - box[0]))) for corner in box[[1, 3]])
    quad = ImageTransform.QuadTransform(np.ravel(pairs(box[[0, 3, 2, 1]])).tolist())
    smooth = Image.Resampling.BICUBIC
    return picture.transform((width, height), quad, resample=smooth, fillcolor="white")


def with_boxes(picture: Image.Image, boxes: Sequence[Points]) -> Image.Image:
    marked, thickness = picture.copy(), max(2, max(picture.size) // 400)
    for box in boxes:
        ImageDraw.Draw(marked).line(pairs(box[[0, 1, 2, 3, 0]]), INK, thickness, "curve")
    return marked


def bounds(box: Points) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    return tuple(round(pick(part)) for pick in (min, max) for part in (box.real, box.imag))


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
    parser.add_argument("--draw", type=Path, metavar="FILE", help="save the picture with its boxes")
    arguments = parser.parse_args()
    try:
        picture = open_picture(arguments.picture) if arguments.picture else render(SAMPLE)
        programs = [outboard.load(path) for path in (arguments.det, arguments.rec)]
        alphabet = read_alphabet(arguments.dictionary or arguments.rec / "dictionary.txt")
        print("Compiling. Later runs use the cache.", file=sys.stderr)
        detector, recognizer = map(outboard.compile, programs)
        boxes = find_lines(detector, picture)
        for box in boxes:
            print(f"{bounds(box)!s:24} {read_line(recognizer, cut_out(picture, box), alphabet)}")
        if arguments.draw:
            with_boxes(picture, boxes).save(arguments.draw)
    except (outboard.OutboardError, OSError, ValueError, Image.DecompressionBombError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
