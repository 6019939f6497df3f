"""The table that tells the entry points about one model: its ports, its frame and its messages."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence

from outboard.cpu import frame
from outboard.cpu.emit.kernel import Failure
from outboard.program import Program, graph_of
from outboard.runtime import abi
from outboard.runtime.feeds import TensorSpec

# The header's words. All but the counts are positions: in the frame, or from PORTS on in the table.
INPUT_COUNT, OUTPUT_COUNT, SLOTS, SLOT_COUNT, ARGUMENTS, FRAME_WORDS, FAILURES, PORTS = range(8)


class Port:
    # Among the SIZES, one that varies is minus the word of the frame where it first appears.
    TYPE, ITEMSIZE, PLACE, SIZES, NAME, SPEC, WORDS = range(7)


def _format(failure: Failure) -> str:
    """For printf. A custom operator words its own cause."""
    details = ["%lld"] * frame.MOST_DETAILS + ["…"] * failure.message.count("{}")
    cause = failure.message.replace("%", "%%").format(*details) or "%s"
    return f"{str(failure.origin).replace('%', '%%')}: {cause}" if failure.origin else cause


def describe(
    program: Program, slot_count: int, argument_count: int, failures: Sequence[Failure]
) -> bytes:
    layout, ports = frame.Layout(graph_of(program)), (*program.inputs, *program.outputs)
    start, rest, first = PORTS + Port.WORDS * len(ports), bytearray(), dict[str, int]()

    def add(data: bytes) -> int:
        position = start + len(rest) // 8
        rest.extend(data + bytes(8 - len(data) % 8))
        return position

    def pack(words: Iterable[int]) -> bytes:
        return b"".join(struct.pack("<q", word) for word in words)

    def port(spec: TensorSpec, place: int) -> list[int]:
        places = enumerate(spec.shape, place + 1)
        sizes = add(pack(-first.setdefault(n, k) if isinstance(n, str) else n for k, n in places))
        type = abi.DTYPES[spec.dtype.name] | len(spec.shape) << 32
        texts = (add(text.encode()) for text in (repr(spec.name), str(spec)))
        return [type, spec.dtype.itemsize, place, sizes, *texts]

    table = b"".join(map(pack, map(port, ports, layout.inputs + layout.outputs)))
    formats = add(pack([add(_format(failure).encode()) for failure in failures]))
    arguments = layout.slots + 2 * slot_count
    words = -(-(arguments + argument_count) // frame.LINE) * frame.LINE
    counts = len(program.inputs), len(program.outputs)
    return pack([*counts, layout.slots, slot_count, arguments, words, formats]) + table + rest
