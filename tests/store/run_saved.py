"""Runs each folder's saved model on its inputs, and writes the outputs beside them.

`test_emulated.py` starts this on another CPU. It prints each model's target.
"""

import sys
from pathlib import Path

import numpy as np

import outboard

for case in map(Path, sys.argv[1:]):
    model = outboard.load_compiled(case / "model.outboard", threads=3)
    print(model.target, flush=True)
    for path in sorted(case.glob("input_*.npz")):
        np.savez(case / path.name.replace("input", "output"), *model.run(dict(np.load(path))))
