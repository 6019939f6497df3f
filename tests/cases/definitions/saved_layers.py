"""Each family of paddle.nn layers, built in dynamic mode and written by paddle.jit.save."""

import copy
import inspect
import shutil

import paddle
from paddle import nn
from paddle.static import InputSpec

from blocks import L, N, index, ints, real
from export import LEGACY, Case, flatten, tidy_legacy, tidy_pir


class SavedLayer(Case):
    """`build` gives a layer. `options` go to jit.save.

    Paddle's predictor cannot load every layout, so the answers are those of a plain save.
    """

    def __init__(self, name, build, *inputs, options=None, **settings):
        super().__init__(f"saved_layers.{name}", "", build, *inputs, **settings)
        self.options = options

    def save(self, folder):
        paddle.disable_static()
        self.layer = self.build()
        for name, tensor in self.layer.state_dict().items():  # Not the ones and zeros of a start.
            if tensor.dtype == paddle.float32 and tensor.unique().size == 1:
                tensor.set_value(paddle.uniform(tensor.shape, min=0.5 * ("var" in name), max=1.0))
        self.layer.eval()
        names = inspect.signature(self.layer.forward).parameters
        arrays = {name: draw() for name, draw in zip(names, self.inputs, strict=False)}
        self.specs = [
            InputSpec(
                [m if m == n else None for m, n in zip(a.shape, b.shape, strict=True)],
                a.dtype.name,
                name,
            )
            for name, (a, b) in arrays.items()
        ]
        paddle.jit.save(self.layer, str(folder / "inference"), self.specs)
        return [{name: pair[i] for name, pair in arrays.items()} for i in range(2)]

    def rearrange(self, folder):
        if not self.options:
            return
        shutil.rmtree(folder)
        specs = self.specs
        if isinstance(self.layer, TwoMethods):
            for name in "forward", "other":
                method = paddle.jit.to_static(getattr(self.layer, name), specs, full_graph=True)
                setattr(self.layer, name, method)
            specs = None
        paddle.jit.save(self.layer, str(folder / "inference"), specs, **self.options)
        for graph in folder.glob("*.pdmodel" if LEGACY else "*.json"):
            tidy_legacy(graph, {}) if LEGACY else tidy_pir(graph)


class Each(nn.LayerList):
    """Every layer on one input."""

    def forward(self, x):
        return flatten([layer(x) for layer in self])


class EachOfTwo(nn.LayerList):
    def forward(self, x, y):
        return flatten([layer(x, y) for layer in self])


class Padded(nn.LayerList):
    def forward(self, x, lengths):
        return flatten([layer(x, sequence_length=lengths) for layer in self])


class Buffers(nn.Layer):
    def __init__(self):
        super().__init__()
        self.unused, self.used = nn.Linear(4, 2), nn.Linear(4, 4)
        self.register_buffer("kept", paddle.rand([4]))
        self.register_buffer("transient", paddle.rand([4]), persistable=False)
        self.plain = paddle.rand([4])
        self.frozen = self.create_parameter([4], paddle.ParamAttr(trainable=False))

    def forward(self, x):
        return self.used(self.used(x) * self.kept + self.transient) * self.plain - self.frozen


class TwoMethods(nn.Layer):
    """Each has weights that the other lacks, before and after those that they share."""

    def __init__(self):
        super().__init__()
        self.first, self.own, self.shared, self.last = (nn.Linear(4, 4) for _ in range(4))

    def forward(self, x):
        return self.shared(self.own(x))

    def other(self, x):
        return self.last(self.shared(self.first(x)))


def each(name, layers, *inputs, **settings):
    holder = Each if len(inputs) == 1 else EachOfTwo
    return SavedLayer(name, lambda: holder(layers()), *inputs, **settings)


def named(names, *arguments, **options):
    return [getattr(nn, name)(*arguments, **options) for name in names.split()]


def spatial(rank):
    return [
        *named(f"Conv{rank}D Conv{rank}DTranspose", 4, 2, 2, stride=2),
        *named(f"BatchNorm{rank}D InstanceNorm{rank}D", 4),
        *named(f"MaxPool{rank}D AvgPool{rank}D AdaptiveAvgPool{rank}D AdaptiveMaxPool{rank}D", 2),
        getattr(nn, f"Pad{rank}D")([1, 0] * rank, mode="replicate"),
    ]


def mixed():
    return [nn.LSTM(4, 3), nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1D(5, data_format="NLC"))]


SEQUENCE, IMAGE, ROWS = real(N, L, 4), real(N, 4, 4, 6), real(N, 4)
CASES = [
    each("lstm", lambda: [nn.LSTM(4, 3, 2, "bidirect", dropout=0.2)], SEQUENCE),
    each("gru", lambda: [nn.GRU(4, 3, time_major=True)], SEQUENCE),
    each("simple_rnn", lambda: [nn.SimpleRNN(4, 3, 2)], SEQUENCE),
    each("copied_gru", lambda: [copy.deepcopy(nn.GRU(4, 3))], SEQUENCE, only="pir"),
    SavedLayer("lengths", lambda: Padded([nn.GRU(4, 3)]), SEQUENCE, ints([5, 2], [3, 4, 1])),
    each("cells", lambda: named("SimpleRNNCell LSTMCell GRUCell", 4, 3), ROWS),
    each("looped_cell", lambda: [nn.RNN(nn.GRUCell(4, 3))], SEQUENCE),
    each("looped_cells", lambda: [nn.BiRNN(*named("LSTMCell LSTMCell", 4, 3))], SEQUENCE),
    each("lines", lambda: spatial(1), real(N, 4, 6)),
    each("planes", lambda: spatial(2), IMAGE),
    each("volumes", lambda: spatial(3), real(N, 4, 2, 4, 4)),
    each(
        "norms",
        lambda: [
            nn.BatchNorm(4),
            nn.GroupNorm(2, 4),
            nn.LayerNorm([4, 6]),
            nn.LocalResponseNorm(3),
        ],
        IMAGE,
    ),
    each("weight_norm", lambda: [nn.utils.weight_norm(nn.Linear(4, 3))], ROWS),
    each("spectral_norm", lambda: [nn.utils.spectral_norm(nn.Linear(4, 3))], ROWS),
    each(
        "activations",
        lambda: named(
            "CELU ELU GELU GLU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid "
            "LogSoftmax Mish PReLU ReLU ReLU6 SELU Sigmoid Silu Softmax Softplus Softshrink "
            "Softsign Swish Tanh Tanhshrink ThresholdedReLU"
        ),
        ROWS,
    ),
    each(
        "dropouts",
        lambda: [nn.Sequential(*named("Dropout Dropout2D AlphaDropout Identity Flatten"))],
        IMAGE,
    ),
    each(
        "vision",
        lambda: [
            *named("PixelShuffle PixelUnshuffle ChannelShuffle Maxout", 2),
            nn.Upsample(scale_factor=2),
            nn.UpsamplingBilinear2D(scale_factor=2),
            nn.UpsamplingNearest2D([3, 5]),
            nn.ZeroPad2D([1, 0, 0, 1]),
            nn.Softmax2D(),
            nn.Unflatten(3, [2, 3]),
            nn.Unfold(2),
        ],
        real(2, 4, 4, 6),
    ),
    each("embedding", lambda: [nn.Embedding(7, 3, padding_idx=1)], index(N, L, below=7)),
    each("distances", lambda: named("CosineSimilarity PairwiseDistance"), ROWS, ROWS),
    each("losses", lambda: named("MSELoss L1Loss"), ROWS, ROWS),
    each("attention", lambda: [nn.MultiHeadAttention(4, 2)], SEQUENCE),
    each("transformer", lambda: [nn.Transformer(4, 2, 1, 1, 6)], SEQUENCE, real(N, 3, 4)),
    SavedLayer("buffers", Buffers, ROWS),
    each("separate", mixed, SEQUENCE, options={"separate_parameters": True}, only="pir"),
    each("combined", mixed, SEQUENCE, options={"combine_params": True}),
    # Paddle 3 also stores the unused layer, which no graph names, and cannot load the result.
    SavedLayer("combined_buffers", Buffers, ROWS, options={"combine_params": True}, only="legacy"),
    SavedLayer("combined_methods", TwoMethods, ROWS, options={"combine_params": True}),
]
