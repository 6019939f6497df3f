"""Draw some digits, and read them back with the small Paddle model in examples/digits."""

import argparse
import itertools
import re
from pathlib import Path

import numpy as np

import outboard
from handwriting import Picture, draw

MODEL = Path(__file__).parent / "digits"
BLANK = 10
SHADES = " .+#@"


def read(model: outboard.Model, picture: Picture) -> str:
    (chances,) = model(picture[None, None])
    # A digit can be the best guess for several columns in a row.
    guesses = (guess for guess, _ in itertools.groupby(chances[0].argmax(axis=1)))
    return "".join(str(guess) for guess in guesses if guess != BLANK)


def as_text(picture: Picture) -> str:
    levels = np.rint(picture * (len(SHADES) - 1) - 0.2).astype(int)
    return "\n".join("".join(SHADES[level] for level in row).rstrip() for row in levels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("digits", nargs="?", default="314159", help="the digits to draw")
    digits = parser.parse_args().digits
    if not re.fullmatch("[0-9]{1,100}", digits):
        parser.error("give 1 to 100 digits, such as 2718")

    picture = draw(digits, np.random.default_rng(0))
    print(as_text(picture), flush=True)
    model = outboard.compile(MODEL)  # One compile serves pictures of every width.
    print(f"The model reads: {read(model, picture)}")


if __name__ == "__main__":
    main()
