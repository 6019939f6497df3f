"""Rendered text, for the tests of real OCR models."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LINES = ["The quick brown fox", "jumps over 13 lazy dogs", "Receipt 20481"]


def render(lines, size=32):
    """Line `n` has its top at (2 * n + 1) * size."""
    font = ImageFont.load_default(size)
    lines = [line.replace(" ", "  ") for line in lines]  # This font's spaces are very narrow.
    width = int(max(map(font.getlength, lines))) + 2 * size
    picture = Image.new("RGB", (width, (2 * len(lines) + 1) * size), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((size, (2 * row + 1) * size), line, "black", font)
    return picture


def as_input(picture, width, height):
    """A batch of one, in blue-green-red planes from -1 to 1."""
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR), np.float32)
    return (pixels[None, :, :, ::-1] / np.float32(127.5) - 1).transpose(0, 3, 1, 2)


def characters(lines):
    """PP-OCRv4's recogniser drops some spaces between words, in real Paddle too."""
    return [line.replace(" ", "") for line in lines]
