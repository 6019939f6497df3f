"""Draw a saliency map: which pixels make the model in examples/digits read what it does."""

import argparse
import re
from pathlib import Path

import numpy as np
from PIL import Image

import outboard
from handwriting import Picture, draw
from outboard import Tensor, ops
from read_digits import BLANK, MODEL

ZOOM = 12


def saliency(picture: Picture, digit: int) -> Picture:
    """How much more ink at each pixel would raise the model's belief in `digit`."""
    reader = outboard.load(MODEL)

    def log_odds(picture: Tensor) -> Tensor:
        chances = reader(picture)  # [batch, column, class]
        others = ops.sum(chances[..., :digit], -1) + ops.sum(chances[..., digit + 1 :], -1)
        return ops.max(ops.log(chances[..., digit] + 1e-30) - ops.log(others + 1e-30))

    gradient = outboard.grad(outboard.trace(log_odds, reader.inputs), wrt="picture")
    slopes: Picture = outboard.compile(gradient)(picture[None, None])[0][0, 0]
    return slopes


def paint(picture: Picture, slopes: Picture) -> Image.Image:
    """The ink above. Below it, red where ink speaks for the digit and blue where against."""
    strength = (slopes / max(np.abs(slopes).max(), 1e-30))[..., None]
    tint = np.where(strength > 0, [0, 1, 1], [1, 0.6, 0]) * np.abs(strength)
    ink = np.repeat(picture[..., None], 3, axis=-1)
    shades = 1 - np.concatenate([ink, (tint + 0.15 * ink).clip(0, 1)])
    return Image.fromarray((255 * shades).astype(np.uint8).repeat(ZOOM, 0).repeat(ZOOM, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("digits", nargs="?", default="31759", help="the digits to draw")
    parser.add_argument(
        "--digit", type=int, choices=range(BLANK), default=7, help="which to explain"
    )
    parser.add_argument("--output", type=Path, default="saliency.png", help="the picture to write")
    arguments = parser.parse_args()
    if not re.fullmatch("[0-9]{1,100}", arguments.digits):
        parser.error("give 1 to 100 digits, such as 2718")

    picture = draw(arguments.digits, np.random.default_rng(0))
    paint(picture, saliency(picture, arguments.digit)).save(arguments.output)
    print(f"Drew {arguments.output}")


if __name__ == "__main__":
    main()
