"""Complex tensors, Fourier transforms and signals."""

import numpy as np
import paddle
from paddle import fft, signal

from blocks import N, op, positive, real
from export import LEGACY, Case, flatten


def parts(*results):
    return [paddle.as_real(z) if paddle.is_complex(z) else z for z in flatten(results)]


def arithmetic(x, y):
    z, w = paddle.as_complex(x), paddle.complex(y, y[:1] + 3)
    return parts(
        (z * w - z.conj()) / w + w,
        z * y + y,
        paddle.angle(z),
        paddle.angle(x),
        paddle.conj(y),
        paddle.matmul(z, w, transpose_y=True),
        [] if LEGACY else paddle.einsum("bi,bj->ij", z, w),
        paddle.scale(z, 2.0, 0.5).sum(0),
        paddle.abs(w),
    )


def movement(x):
    z = paddle.as_complex(x)
    kept = paddle.zeros([paddle.shape(z)[0], 6], "float32").astype("complex64")
    kept = paddle.static.setitem(kept, (slice(None), slice(1, 3)), z[:, :2])
    kept = paddle.static.setitem(kept, (slice(None), 5), 1 - 2j)
    if LEGACY:  # Its Python functions refuse most complex operands.
        return parts(kept, z.astype("complex128"))
    return parts(
        kept,
        paddle.concat([z[:, 2:], z[:, :2]], 0),
        paddle.stack([z, paddle.roll(z, 1, 1)]),
        paddle.tile(z, [1, 2]),
        z.astype("complex128"),
        paddle.zeros([2, 4], "complex64") + z[:1],
    )


def functions(x):
    z = paddle.as_complex(x)
    square = paddle.assign(np.array([[1 + 2j, 3], [-1j, 2 - 1j]], "complex64")) + z[:2, :2]
    return parts(
        paddle.exp(z * 1j),
        paddle.log(z),
        paddle.sqrt(z),
        paddle.square(z),
        paddle.pow(z, 2.5),
        z**2,
        paddle.pow(z, z.conj() * 0.5),
        paddle.reciprocal(z),
        paddle.linalg.inv(square),
        paddle.full_like(z, 2) * z,
    )


def transforms(x):
    z = paddle.as_complex(x)
    return parts(
        fft.fft(z),
        fft.ifft2(z, norm="ortho"),
        fft.irfft(z),
        fft.irfft2(z, s=[3, 7], norm="forward"),
        fft.hfft(z, axis=1),
        fft.hfft2(z),
    )


def framing(x, window):
    frames = signal.frame(x, 6, 4)
    return [
        frames,
        signal.overlap_add(frames, 3),
        signal.overlap_add(signal.frame(x.transpose([1, 0]), 4, 2, axis=0), 4, axis=0),
        *parts(*(spectrogram(x[:2, :17].reshape([2, 17]), window, on) for on in (True, False))),
    ]


def spectrogram(x, window, normalized):
    attrs = {"n_fft": 8, "hop_length": 3, "normalized": normalized, "onesided": True}
    return op("stft", {"X": x, "Window": window}, "Out:complex64", **attrs)


def spectral_layer(x):
    """The layer of a Fourier neural operator, with a complex parameter."""
    start = paddle.nn.initializer.Normal()
    filters = paddle.nn.Layer().create_parameter([2, 2, 3], None, "complex64", False, start)
    return fft.irfft(paddle.einsum("bix,iox->box", fft.rfft(x)[:, :, :3], filters), n=10)


CASES = [
    Case(
        "signals.arithmetic", "as_complex complex conj angle", arithmetic, real(N, 4, 2), real(N, 4)
    ),
    Case("signals.movement", "as_complex", movement, real(N, 4, 2)),
    Case("signals.functions", "as_complex inverse", functions, real(N, 4, 2), only="pir"),
    Case("signals.transforms", "fft_c2c fft_c2r", transforms, real(N, 3, 4, 2)),
    Case(
        "signals.long",
        "fft_c2c fft_c2r",
        lambda x, y: parts(fft.irfft(fft.rfft(x) * x[:, :161]), fft.ifft(paddle.as_complex(y))),
        real(2, 320),
        real(1, (263, 12), 2),
    ),
    Case("signals.framing", "frame overlap_add stft", framing, real(N, (17, 22)), positive(8)),
    Case("signals.spectral_layer", "fft_c2r", spectral_layer, real(N, 2, 10), only="pir"),
]
