"""Train the model in examples/digits with real Paddle, and export it. Takes a few minutes.

Without Paddle, this script installs it in an environment of its own and runs again there.
"""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np

from handwriting import HEIGHT, draw

HERE = Path(__file__).resolve().parent
PADDLE = "3.3.1"
STEPS, BATCH, LENGTH, WIDTH = 1500, 24, 4, 56
BLANK = 10


def batch(generator):
    labels = generator.integers(0, 10, (BATCH, LENGTH), np.int32)
    pictures = np.zeros((BATCH, 1, HEIGHT, WIDTH), np.float32)
    for picture, label in zip(pictures, labels, strict=True):
        drawn = draw("".join(map(str, label)), generator)
        picture[0, :, : drawn.shape[1]] = drawn
    return pictures, labels


def train():
    import paddle
    from paddle import nn

    def block(inputs, outputs, padding=1):
        convolution = nn.Conv2D(inputs, outputs, 3, padding=padding, bias_attr=False)
        return convolution, nn.BatchNorm2D(outputs), nn.Hardswish()

    class Reader(nn.Layer):
        """For every second column, the chances of each digit and of none."""

        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(
                *block(1, 16),
                nn.MaxPool2D(2),
                *block(16, 24),
                nn.MaxPool2D((3, 1), (2, 1)),
                *block(24, 32, padding=(0, 1)),
                nn.Conv2D(32, BLANK + 1, 1),
            )

        def scores(self, picture):
            return self.layers(picture).squeeze(2).transpose([0, 2, 1])

        def forward(self, picture):
            return nn.functional.softmax(self.scores(picture))

    paddle.seed(0)
    generator, reader = np.random.default_rng(0), Reader()
    rate = paddle.optimizer.lr.CosineAnnealingDecay(0.01, STEPS)
    optimizer = paddle.optimizer.Adam(rate, parameters=reader.parameters())
    lengths = [paddle.full([BATCH], length, "int64") for length in (WIDTH // 2, LENGTH)]
    for step in range(1, STEPS + 1):
        pictures, labels = map(paddle.to_tensor, batch(generator))
        scores = reader.scores(pictures).transpose([1, 0, 2])
        loss = nn.functional.ctc_loss(scores, labels, *lengths, blank=BLANK)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
        if step % 100 == 0:
            print(f"step {step}: loss {float(loss):.4f}", flush=True)
    reader.eval()
    picture = paddle.static.InputSpec([None, 1, HEIGHT, None], "float32", "picture")
    paddle.jit.save(reader, str(HERE / "digits" / "inference"), [picture])


if __name__ == "__main__":
    if importlib.util.find_spec("paddle"):
        train()
    else:
        sys.path.append(str(HERE.parent / "tools"))
        from environments import paddle_python

        sys.exit(subprocess.run([paddle_python(PADDLE), __file__]).returncode)
