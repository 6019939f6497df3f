"""Generates `run`: it checks the inputs, calls the driver, and hands over outputs or an error."""

from __future__ import annotations

from collections.abc import Iterator

from outboard.cpu import frame
from outboard.cpu.emit.code import Code, Register
from outboard.cpu.emit.memory import Memory
from outboard.cpu.emit.vectors import Vec, larger, number, select
from outboard.cpu.host import description
from outboard.cpu.host.description import Port
from outboard.cpu.host.intrinsics import Record, records
from outboard.cpu.host.messages import append_function, clear_error, say
from outboard.ir import Dim
from outboard.ir.types import FLOAT64, INT64
from outboard.runtime.abi import ALIGNMENT, Call, Model, Status, Tensor

# NumPy's limits.
_MOST_AXES, _MOST_BYTES = 64, 2.0**63


def _table(call: Record) -> Record:
    return call.follow(Call.MODEL).follow(Model.DESCRIPTION)


def _end(code: Code, call: Record, status: int) -> None:
    call[Call.STATUS] = status
    code.exit()


def _refuse_shape() -> Code:
    """(call, port, tensor): starts the message."""
    code, (call, port, tensor) = records(3)
    say(code, call, "input %s has shape [", _table(call).at(port[Port.NAME]))
    with code.loop(code.name(tensor[Tensor.TYPE] >> 32)) as axis:
        with code.when(axis > 0):
            say(code, call, ", ")
        say(code, call, "%lld", tensor.follow(Tensor.SHAPE)[axis])
    return code


def _bind_input() -> Code:
    """(call, frame, port, tensor): copies it to the frame, unless it is refused."""
    code, (call, words, port, tensor) = records(4)
    table, shape, data = _table(call), tensor.follow(Tensor.SHAPE), tensor[Tensor.DATA]
    rank, place = code.let(tensor[Tensor.TYPE] >> 32), words.part(port[Port.PLACE])

    def refuse(is_wrong: Vec, fault: str, *details: Vec | Dim) -> None:
        with code.when(is_wrong):
            if fault.startswith("but "):
                code.call("refuse_shape", call.address, port.address, tensor.address)
                opening = "], "
            else:
                opening, details = "input %s ", (table.at(port[Port.NAME]), *details)
            spec = table.at(port[Port.SPEC])
            say(code, call, f"{opening}{fault}. The model takes %s.", *details, spec)
            _end(code, call, Status.BAD_INPUT)

    refuse(((tensor[Tensor.TYPE] ^ port[Port.TYPE]) & (2**32 - 1)) > 0, "has the wrong dtype")
    refuse((rank < 0) | (rank > _MOST_AXES), "has the impossible rank %lld", rank)
    refuse((rank > 0) & shape.address.equals(0), "has a null pointer for its shape")
    wanted = code.let(port[Port.TYPE] >> 32)
    refuse(~rank.equals(wanted), "but its rank must be %lld", wanted)
    extent, is_empty = Register(code, port[Port.ITEMSIZE].cast(FLOAT64)), Register(code, number(0))
    with code.loop(code.name(rank)) as axis:
        place[1 + axis] = size = shape[axis]
        declared = table.part(port[Port.SIZES])[axis]
        expected = code.let(select(declared < 0, words[larger(-declared, 0)], declared))
        refuse(~size.equals(expected), "but axis %lld must be %lld", axis, expected)
        refuse(size < 0, "but no size may be negative")
        extent.set(extent.get() * larger(size, 1).cast(FLOAT64))
        is_empty.set(select(size.equals(0), 1, is_empty.get()))
    refuse(extent.get() > _MOST_BYTES, "but no memory could hold that")
    refuse(data.equals(0) & is_empty.get().equals(0), "has a null pointer for its data")
    refuse((data & (port[Port.ITEMSIZE] - 1)) > 0, "has data that is not aligned for its dtype")
    place[0] = data
    return code


def _hand_over() -> Code:
    """(frame, port, slot, tensor): the output's memory is taken out of its slot."""
    code, (words, port, slot, tensor) = records(4)
    tensor[Tensor.TYPE], size = port[Port.TYPE], Register(code, port[Port.ITEMSIZE])
    with code.loop(code.name(port[Port.TYPE] >> 32)) as axis:
        tensor.follow(Tensor.SHAPE)[axis] = extent = words.part(port[Port.PLACE])[axis]
        size.set(size.get() * extent)
    # A loop or a branch may leave a small result in a block that once held a large one.
    capacity = code.let((size.get() / ALIGNMENT + 1) * ALIGNMENT)
    with code.when(slot[1] > 2 * capacity):
        copy = code.call("allocate", capacity, returns=INT64)
        with code.when(~copy.equals(0)):
            code.call("memcpy", copy, slot[0], size.get())
            tensor[Tensor.DATA] = copy
            code.exit()
    tensor[Tensor.DATA] = slot[0]
    slot[0], slot[1] = 0, 0
    return code


def _ports(code: Code, call: Record, side: int) -> Iterator[tuple[Dim, Vec, Vec]]:
    """The number, the description and the tensor of each input, or of each output."""
    table = _table(call)
    inputs, outputs = table[description.INPUT_COUNT], table[description.OUTPUT_COUNT]
    skipped, count = (0, inputs) if side == Call.INPUTS else (code.name(inputs), outputs)
    with code.loop(code.name(count)) as index:
        port = table.at(description.PORTS + (skipped + index) * Port.WORDS)
        yield index, port, call.follow(side).at(index * Tensor.WORDS)


def _run_in_workspace() -> Code:
    """(call, frame)"""
    code, (call, words) = records(2)
    for word in (frame.FAILURE, frame.STOPPED, frame.LARGEST):
        words[word] = 0
    for name in ("ENTROPY", "PROFILE", "POLL"):
        words[getattr(frame, name)] = call[getattr(Call, name)]
    with code.when(call[Call.POLL] > 0):
        words[frame.POLLED_AT] = code.call("nanoseconds", returns=INT64)
    for _, port, tensor in _ports(code, call, Call.INPUTS):
        code.call("bind_input", call.address, words.address, port, tensor)
        with code.when(call[Call.STATUS] > 0):
            code.exit()
    code.call("drive", words.address)
    words[frame.RUNNING], table = 0, _table(call)
    with code.when(words[frame.STOPPED] > 0):
        _end(code, call, Status.STOPPED)
    with code.when(words[frame.FAILURE] > 0):
        format = table.at(table.part(table[description.FAILURES])[words[frame.FAILURE] - 1])
        code.call("append_error", call.address, format, words.at(frame.DETAILS))
        _end(code, call, Status.FAILED)
    for index, port, tensor in _ports(code, call, Call.OUTPUTS):
        slot = words.part(table[description.SLOTS]).at(2 * index)
        code.call("hand_over", words.address, port, slot, tensor)
    return code


def _run() -> Code:
    """(call)"""
    code, (call,) = records(1)
    call[Call.STATUS] = Status.DONE
    clear_error(code, call)
    claimed = Record(code, Memory.on_stack(code, 1, INT64).address)
    code.call("claim", call[Call.MODEL], claimed.address)
    with code.when(claimed[0].equals(0)):
        say(code, call, "there is not enough memory to run the model.")
        _end(code, call, Status.FAILED)
    mode = code.call("enter_float_mode", 0)
    code.call("run_in_workspace", call.address, claimed[0])
    code.call("restore_float_mode", mode)
    code.call("give_back", claimed[0], call[Call.STATUS])
    return code


def entry_functions() -> dict[str, Code]:
    return {
        "append_error": append_function(),
        "refuse_shape": _refuse_shape(),
        "bind_input": _bind_input(),
        "hand_over": _hand_over(),
        "run_in_workspace": _run_in_workspace(),
        "outboard_run": _run(),
    }
