"""The saliency map and the physics-informed network."""

import re
import sys

import numpy as np
from PIL import Image

import bend_beam
import draw_saliency


def run_example(example, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [example.__file__, *map(str, arguments)])
    example.main()
    return np.asarray(Image.open(arguments[-1])).astype(int)


def test_the_network_learns_how_the_beam_bends(monkeypatch, capsys, tmp_path):
    picture = run_example(
        bend_beam, monkeypatch, "--steps", 1000, "--output", tmp_path / "beam.png"
    )
    assert float(re.search(r"Largest error: (\S+)\. ", capsys.readouterr().out)[1]) < 1e-3
    assert tuple(picture[320, 320]) == (220, 20, 60)  # The network's dot, at the lowest point.


def test_the_saliency_lies_on_the_digit_explained(monkeypatch, tmp_path):
    arguments = "00007", "--digit", 7, "--output", tmp_path / "saliency.png"
    picture = run_example(draw_saliency, monkeypatch, *arguments)
    colour = np.ptp(picture, axis=2).sum(axis=0)
    assert colour[-len(colour) // 3 :].sum() > 0.95 * colour.sum() > 0
