"""Draws a line of digits in a shaky hand, with NumPy alone."""

import numpy as np
import numpy.typing as npt

Picture = npt.NDArray[np.float32]

HEIGHT = 14
# Each digit is one pen stroke through points "xy" of a grid 5 wide and 9 high.
_STROKES = {
    "0": "20 41 47 28 07 01 20",
    "1": "02 30 38",
    "2": "01 20 41 43 08 48",
    "3": "00 30 42 14 45 47 28 08",
    "4": "38 30 05 45",
    "5": "40 00 04 33 45 47 28 08",
    "6": "30 12 05 07 28 47 45 24 05",
    "7": "00 40 18",
    "8": "20 01 02 46 47 28 07 06 42 41 20",
    "9": "43 24 03 01 20 41 45 37 18",
}


def draw(digits: str, generator: np.random.Generator) -> Picture:
    """A picture of HEIGHT rows, where 1 is ink. Its width depends on the digits."""
    strokes, left = [], generator.uniform(1, 3)
    for digit in digits:
        grid = np.array([[int(x), int(y)] for x, y in map(tuple, _STROKES[digit].split())])
        points = (grid - (2, 4) + generator.normal(0, 0.12, grid.shape)) / (4, 8)
        width, height = generator.uniform((5.5, 9), (7.5, 11.5))
        slant, rise = generator.uniform((-0.5, -0.7), (2, 0.7))
        x = left + width * (points[:, 0] + 0.5) - slant * points[:, 1]
        strokes.append(x + 1j * ((HEIGHT - 1) / 2 - rise + height * points[:, 1]))
        left += width + generator.uniform(3, 5.5)
    pixels = np.arange(int(left)) + 1j * np.arange(HEIGHT)[:, None]
    distance = np.full(pixels.shape, np.inf)
    for stroke in strokes:
        offset, step = pixels[..., None] - stroke[:-1], np.diff(stroke)
        along = np.clip((offset / step).real, 0, 1)
        distance = np.minimum(distance, np.abs(offset - along * step).min(axis=-1))
    ink = generator.uniform(1.1, 1.4) - distance
    noise = generator.normal(0, 0.04, ink.shape)
    picture: Picture = np.clip(ink.clip(0, 1) + noise, 0, 1).astype(np.float32)
    return picture
