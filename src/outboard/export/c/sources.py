"""The sources of a library. A model's text reaches them only as escaped bytes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from outboard.custom.library import Library
from outboard.runtime import abi
from outboard.runtime.artifact import Extent, Variant
from outboard.runtime.feeds import TensorSpec
from outboard.runtime.saved import SavedFile
from outboard.system.instruction_sets import find_instruction_set
from outboard.system.stash import Bytes

_JUMPS = {("linux", "x86_64"): "jmp {}@PLT", ("linux", "aarch64"): "b {}"}
_JUMPS["windows", "x86_64"] = "jmp {}"
_RENAMED = {"__chkstk": "___chkstk_ms"}  # MinGW's name for the stack probe.
# AArch64 code finds its data by pages of this size.
_PAGE = 4096


def template(file: str, name: str) -> str:
    dtypes = ", ".join(f"OUTBOARD_{dtype.upper()} = {code}" for dtype, code in abi.DTYPES.items())
    text = Path(__file__).with_name(file).read_text("utf-8")
    return re.sub("NAME|DTYPES", lambda found: name if found[0] == "NAME" else dtypes, text)


def _port(spec: TensorSpec) -> str:
    text = "".join(f"\\{byte:03o}" for byte in spec.name.encode(errors="replace"))
    sizes = "".join(f"{-1 if isinstance(size, str) else size}, " for size in spec.shape)
    type = f"{abi.DTYPES[spec.dtype.name]}, {len(spec.shape)}"
    return f'{{"{text}", {type}, (const int64_t[]){{{sizes}0}}}}'


def _address(extent: Extent) -> str:
    return f"bank{extent.bank} + {extent.start}"


def _variant(number: int, target: str, variant: Variant) -> str:
    entries = (f"code{number} + {variant.entries[name]}" for name in abi.ENTRY_POINTS)
    constants = ", ".join([*map(_address, variant.constants), "0"])
    fields = *entries, _address(variant.description), f"(const char *const[]){{{constants}}}"
    level = find_instruction_set(target).level
    return f'{{"{level}", runs_{level.replace("-", "_")}, {", ".join(fields)}}}'


def _tables(saved: SavedFile, blobs: Sequence[str], libraries: Sequence[bytes]) -> Iterator[str]:
    model = saved.manifest
    numbers = {
        f"{record.__name__.upper()}_{word}": index
        for record in (abi.Model, abi.Call, abi.Inbox, abi.Status)
        for word, index in vars(record).items()
        if word.isupper()
    }
    numbers |= {"MOST_THREADS": abi.MOST_THREADS, "IS_RANDOM": int(model.is_random)}
    numbers |= {"INPUT_COUNT": len(model.inputs), "OUTPUT_COUNT": len(model.outputs)}
    numbers["LIBRARY_COUNT"] = len(libraries)
    yield f"enum {{{', '.join(f'{word} = {number}' for word, number in numbers.items())}}};"
    yield from (f"extern const char {blob}[];" for blob in blobs)
    ports = map(_port, (*model.inputs, *model.outputs))
    yield f"static const outboard_port ports[] = {{{', '.join([*ports, '{0}'])}}};"
    variants = (_variant(k, *pair) for k, pair in enumerate(model.targets.items()))
    yield f"static const struct variant variants[] = {{{', '.join(variants)}}};"
    binaries = (f"{{library{k}, {len(binary)}}}" for k, binary in enumerate(libraries))
    yield f"static const struct blob libraries[] = {{{', '.join([*binaries, '{0}'])}}};"


def _included(symbol: str, section: str, *, is_elf: bool) -> str:
    marks = f".globl {symbol}" + f"\n.hidden {symbol}" * is_elf
    return f'.section {section}\n.balign {_PAGE}\n{marks}\n{symbol}:\n.incbin "{symbol}"'


def sources(saved: SavedFile, name: str, libraries: Sequence[Library]) -> dict[str, Bytes]:
    """By their file names. `library.c` and `data.s` include the rest."""
    binaries, variants = [x.binary for x in libraries], saved.manifest.targets
    blobs: dict[str, Bytes] = {f"bank{k}": saved.bank(k) for k in range(len(saved.bank_sizes))}
    blobs |= {f"library{k}": binary for k, binary in enumerate(binaries)}
    machine = find_instruction_set(saved.targets[0])
    is_elf, jump = machine.system == "linux", _JUMPS[machine.system, machine.architecture]
    assembly = [_included(x, ".rodata" if is_elf else '.rdata,"dr"', is_elf=is_elf) for x in blobs]
    for number, variant in enumerate(variants.values()):
        blobs[symbol := f"code{number}"] = saved.view(variant.code)
        assembly.append(_included(symbol, ".text", is_elf=is_elf))
        imports = (_RENAMED.get(name, name) for name in variant.imports)
        assembly += (f"{jump.format(x)}\n.balign {abi.STUB_BYTES}" for x in imports)
    exports = re.findall(rf"\b({name}_\w+)\(", template("header.h", name))
    texts = {
        "data.s": "\n".join([*assembly, '.section .note.GNU-stack,"",%progbits\n' * is_elf]),
        "tables.h": "\n".join(_tables(saved, list(blobs), binaries)),
        "exports.def": "\n".join([f'LIBRARY "{name}.dll"', "EXPORTS", *exports]),
        **{file: template(file, name) for file in ("header.h", "library.c", "system.h")},
    }
    return blobs | {file: text.encode() for file, text in texts.items()}
