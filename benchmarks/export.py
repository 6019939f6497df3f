"""Export an architecture with seeded weights: export.py NAME FOLDER. Runs under Paddle 2.6."""

import sys

import paddle


def encoder() -> tuple[paddle.nn.Layer, list[int]]:
    layer = paddle.nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu")
    return paddle.nn.TransformerEncoder(layer, 6), [-1, -1, 384]


def classifier(name: str) -> tuple[paddle.nn.Layer, list[int]]:
    network = getattr(paddle.vision.models, name)()
    # With untrained statistics the activations fade to denormal numbers, which skews timings.
    for layer in network.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
    network(paddle.randn([4, 3, 224, 224]))
    return network, [-1, 3, -1, -1]


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    paddle.seed(0)
    network, shape = encoder() if name == "encoder" else classifier(name)
    network.eval()
    signature = [paddle.static.InputSpec(shape, "float32", "x")]
    paddle.jit.save(network, f"{folder}/inference", input_spec=signature)
