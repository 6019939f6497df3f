"""Fourier transforms and signals."""

from __future__ import annotations

import math

from outboard import prims
from outboard.errors import OperandError
from outboard.ir import Dim, Value, dims
from outboard.ir.types import FLOAT64
from outboard.ops.compounds import Complex
from outboard.ops.dispatch import lowers
from outboard.ops.records import fourier as ops
from outboard.prims.fourier import transform
from outboard.prims.matrices import transposed


def _axes(op: ops.Transform, x: Value) -> list[int]:
    prims.require_kind(x, "f")
    axes = [prims.normalize_axis(axis, x.rank) for axis in op.axes]
    if not axes or len(set(axes)) < len(axes):
        raise OperandError(f"`axes` is {list(op.axes)}, but must name some axes, once each.")
    count = dims.product(x.shape[axis] for axis in axes)
    prims.require(count > 0, "an empty axis has no Fourier transform.")
    return axes


def _over(x: Complex, axes: list[int]) -> Complex:
    for axis in axes:
        x = transform(x, axis, x.real.shape[axis], x.real.shape[axis])
    return x


def _scaled(op: ops.Transform, spectrum: Complex, count: Dim) -> Complex:
    if op.normalization == ("backward" if op.forward else "forward"):
        return spectrum
    power = -0.5 if op.normalization == "ortho" else -1.0
    return spectrum * prims.cast(prims.as_value(count, FLOAT64) ** power, spectrum.real.dtype)


def _directed(op: ops.Transform, x: Complex) -> Complex:
    """An inverse transform is a forward one between two conjugations."""
    return x if op.forward else x.conjugate()


@lowers(ops.FftR2c)
def fft_r2c(op: ops.FftR2c) -> Complex:
    *others, last = axes = _axes(op, op.x)
    size = op.x.shape[last]
    spectrum = _over(transform(op.x, last, size, size // 2 + 1 if op.onesided else size), others)
    return _directed(op, _scaled(op, spectrum, dims.product(op.x.shape[a] for a in axes)))


@lowers(ops.FftC2c)
def fft_c2c(op: ops.FftC2c) -> Complex:
    axes = _axes(op, op.x.real)
    spectrum = _over(_directed(op, op.x), axes)
    return _directed(op, _scaled(op, spectrum, dims.product(op.x.real.shape[a] for a in axes)))


@lowers(ops.FftC2r)
def fft_c2r(op: ops.FftC2r) -> Value:
    *others, last = _axes(op, sample := op.x.real)
    size = op.last_dim_size or 2 * (sample.shape[last] - 1)
    prims.require(size > 0, "the result would have {} points. Give its size.", size)
    count = dims.minimum(sample.shape[last], size // 2 + 1)
    half = _over(_directed(op, op.x.map(lambda x: prims.narrow(x, last, 0, count))), others)
    # Each frequency stands for its mirror image too, unless that is itself.
    frequencies = prims.iota(count, last, sample.rank)
    is_paired = (frequencies > 0) & (frequencies * 2 < size)
    doubled = Complex(
        prims.select(is_paired, half.real * 2, half.real), prims.select(is_paired, half.imag * 2, 0)
    )
    points = size * dims.product(sample.shape[axis] for axis in others)
    return _scaled(op, transform(doubled, last, size, size), points).real


def _blocks(count: Dim, length: Dim, hop: int) -> tuple[int, Value]:
    """Frames as runs of whole blocks, which move as vectors: the block's size, and the indices."""
    if hop < 1:
        raise OperandError(f"`hop_length` is {hop}, but must be positive.")
    block = math.gcd(length, hop) if isinstance(length, int) else 1
    return block, prims.iota(count, 0, 2) * (hop // block) + prims.iota(length // block)


def _frames(x: Value, length: int, hop: int) -> Value:
    """[..., frames, length]."""
    *leading, samples = x.shape
    if length < 1:
        raise OperandError(f"a frame has {length} samples, but must have some.")
    prims.require(samples >= length, "{} samples do not fill a frame of {}.", samples, length)
    count = (samples - length) // hop + 1 if hop > 0 else 0
    block, indices = _blocks(count, length, hop)
    whole = prims.narrow(x, -1, 0, samples // block * block)
    blocks = prims.reshape(whole, (*leading, samples // block, block))
    return prims.reshape(prims.gather(blocks, indices, axis=-2), (*leading, count, length))


@lowers(ops.Frame)
def frame(op: ops.Frame) -> Value:
    frames = _frames(prims.move_axis(op.x, op.axis, -1), op.frame_length, op.hop_length)
    if op.axis == 0:
        return prims.move_axis(prims.move_axis(frames, -1, 0), -1, 0)
    return transposed(frames)


@lowers(ops.OverlapAdd)
def overlap_add(op: ops.OverlapAdd) -> Value:
    x = prims.move_axis(prims.move_axis(op.x, 0, -1), 0, -1) if op.axis == 0 else transposed(op.x)
    *leading, count, length = x.shape
    prims.require(count > 0, "there are no frames to add.")
    block, indices = _blocks(count, length, op.hop_length)
    blocks = (count - 1) * (op.hop_length // block) + length // block
    silence = prims.full((*leading, blocks, block), 0, x.dtype)
    parts = prims.reshape(x, (*leading, *indices.shape, block))
    signal = prims.scatter("add", silence, parts, indices, axis=-2)
    return prims.move_axis(prims.reshape(signal, (*leading, blocks * block)), -1, op.axis)


@lowers(ops.Stft)
def stft(op: ops.Stft) -> Complex:
    prims.require_rank(op.x, 2, what="the signal")
    prims.require_kind(op.x, "f")
    size, window = op.n_fft, prims.conform(op.window, [op.n_fft], "the window")
    frames = _frames(op.x, size, op.hop_length) * (window / math.sqrt(size if op.normalized else 1))
    return transform(frames, 2, size, size // 2 + 1 if op.onesided else size).map(transposed)
