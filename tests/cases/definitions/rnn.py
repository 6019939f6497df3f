"""Recurrent layers and Fourier transforms."""

import paddle

from blocks import (
    L,
    N,
    ints,
    real,
    recurrent,
)
from export import Case

SEQUENCE = real(N, L, 4)
CASES = [
    Case("rnn.lstm", "rnn", lambda x: recurrent(paddle.nn.LSTM, 4, 6)(x), SEQUENCE),
    Case(
        "rnn.lstm_bidirectional",
        "rnn",
        lambda x: recurrent(paddle.nn.LSTM, 4, 5, 2, "bidirect")(x),
        SEQUENCE,
    ),
    Case(
        "rnn.lstm_state",
        "rnn",
        lambda x, h, c: recurrent(paddle.nn.LSTM, 4, 6, time_major=True)(x, (h, c)),
        real(L, N, 4),
        real(1, N, 6),
        real(1, N, 6),
    ),
    Case(
        "rnn.gru_bidirectional",
        "rnn",
        lambda x: recurrent(paddle.nn.GRU, 4, 5, direction="bidirect")(x),
        SEQUENCE,
    ),
    Case(
        "rnn.relu",
        "rnn",
        lambda x: recurrent(paddle.nn.SimpleRNN, 4, 6, activation="relu")(x),
        SEQUENCE,
    ),
    Case(
        "rnn.lstm_cell",
        "sigmoid tanh",
        lambda x, h, c: recurrent(paddle.nn.LSTMCell, 4, 6)(x, (h, c))[1],
        real(N, 4),
        real(N, 6),
        real(N, 6),
    ),
    Case(
        "rnn.gru_cell",
        "sigmoid tanh",
        lambda x, h: recurrent(paddle.nn.GRUCell, 4, 6)(x, h)[0],
        real(N, 4),
        real(N, 6),
    ),
    Case(
        "rnn.lengths",
        "rnn",
        lambda x, n: recurrent(paddle.nn.LSTM, 4, 5, 2, "bidirect")(x, sequence_length=n),
        SEQUENCE,
        ints([5, 2], [3, 0, 1]),
    ),
    Case(
        "rnn.spectra",
        "fft_r2c as_real abs",
        lambda x: [
            paddle.abs(paddle.fft.rfft(x, norm="ortho").transpose([1, 0])),
            paddle.as_real(paddle.fft.ifft2(x)),
        ],
        real(N, 300),
    ),
]
