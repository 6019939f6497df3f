"""Draws the pictures that pages.py reads: a letter, a form and a photo. Each is always the same."""

from __future__ import annotations

import io
import random
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

_PROSE = """the order of your goods was sent from our store on Monday and should reach you within
three working days please keep this letter with the invoice since we need its number for any return
or repair thank you for choosing us we hope that everything arrives in good condition"""
_FIELDS = "Name Street City Phone Order Date Account Amount Weight Tax Total Branch"
_A4 = 1240, 1754  # At 150 dots an inch.


def _encoded(picture: Image.Image, kind: str) -> bytes:
    picture.save(file := io.BytesIO(), kind, quality=90)
    return file.getvalue()


def letter() -> bytes:
    """Twenty-four lines of prose."""
    page, rng, font = Image.new("RGB", _A4, "white"), random.Random(0), ImageFont.load_default(28)
    for row in range(24):
        words = rng.choices(_PROSE.split(), k=5 if row % 6 == 5 else 12)
        ImageDraw.Draw(page).text((140, 160 + 58 * row), "  ".join(words), "black", font)
    return _encoded(page, "PNG")


def form() -> bytes:
    """Eighty short entries in ruled cells."""
    page, rng, font = Image.new("RGB", _A4, "white"), random.Random(1), ImageFont.load_default(24)
    draw = ImageDraw.Draw(page)
    for row in range(20):
        for column in range(4):
            x, y = 100 + 260 * column, 150 + 72 * row
            entry = f"{rng.uniform(10, 90000):.2f}" if column % 2 else rng.choice(_FIELDS.split())
            draw.rectangle((x, y, x + 260, y + 72), outline="grey")
            draw.text((x + 20, y + 22), entry, "black", font)
    return _encoded(page, "PNG")


def photo() -> bytes:
    """A tilted sign of four lines, before a blurred and noisy background."""
    rng, size = np.random.default_rng(2), (1280, 960)
    scene = Image.fromarray(rng.integers(40, 200, (9, 12, 3), np.uint8)).resize(size)
    sign = Image.new("RGBA", (760, 420), (20, 70, 130, 255))
    lines = "HARBOUR  MARKET", "Open  9:00  to  18:30", "Fresh  fish  daily", "Stall  27"
    for row, line in enumerate(lines):
        ImageDraw.Draw(sign).text((50, 40 + 90 * row), line, "white", ImageFont.load_default(60))
    sign = sign.rotate(7, Image.Resampling.BICUBIC, expand=True)
    scene.paste(sign, (230, 220), sign)
    pixels = np.asarray(scene.filter(ImageFilter.GaussianBlur(1))) + rng.normal(
        0, 4, (960, 1280, 3)
    )
    return _encoded(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), "JPEG")


PICTURES = {"letter.png": letter, "form.png": form, "photo.jpg": photo}


def worn_page(seed: int) -> tuple[bytes, list[str]]:
    """Small, faint and blurred print, so that some of it is misread; and its lines."""
    rng = random.Random(seed)
    paper, size = rng.randint(190, 255), rng.choice([11, 12, 13, 15, 18, 24])
    page, font, lines = Image.new("RGB", (736, 736), (paper,) * 3), ImageFont.load_default(size), []
    for top in range(20, 700, 44):
        words = rng.choices(_PROSE.split() + _FIELDS.split(), k=72 // size + 1)
        code = "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(4, 9)))
        lines.append("  ".join([*words, code, f"{rng.uniform(1, 9999):.2f}"]))
        ImageDraw.Draw(page).text((20, top), lines[-1], (rng.randint(0, 110),) * 3, font)
    pixels = np.asarray(page.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.9))))
    pixels = pixels + np.random.default_rng(seed).normal(0, rng.uniform(0, 10), pixels.shape)
    return _encoded(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), "JPEG"), lines
