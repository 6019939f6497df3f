"""Opens a saved file. The compiler is imported only if the machine code does not suit."""

from __future__ import annotations

from outboard.errors import UnsupportedError, printable
from outboard.runtime.model import Model
from outboard.runtime.saved import SavedFile
from outboard.runtime.threads import check_threads
from outboard.store import entries, rebuilding
from outboard.store.models import model_of
from outboard.system import install
from outboard.system.files import PathLike, as_path
from outboard.system.instruction_sets import (
    GENERAL_NAMES,
    find_instruction_set,
    stand_ins,
    usable_here,
)


def restore(
    source: PathLike | bytes, threads: int | None, target: str | None, rebuild: bool
) -> Model:
    check_threads(threads)
    best = find_instruction_set(target or "native").name
    usable = stand_ins(best) if target else usable_here()
    if isinstance(source, bytes | bytearray | memoryview):
        file = SavedFile.in_memory(source, usable)
    else:
        file = SavedFile.open(as_path(source, "a saved model"), usable)
    if suited := [name for name in usable if name in file.targets]:
        return model_of(file, suited[0], threads, is_general=False)

    other = f"not {best}" if target else "which this CPU cannot run"
    held = printable(" and ".join(file.targets))
    fault = f"{file.label} {file.obstacle or f'holds code for {held}, {other}'}"
    advice = "Save it again with this release, for this CPU"
    if not rebuild:
        raise UnsupportedError(f"{fault}. {advice}, or allow a rebuild.")
    if install.has_compiler():
        again: SavedFile | None = rebuilding.rebuilt(file, [best], rebuilding.silent)[best]
    else:
        again = entries.recall_any(rebuilding.identity_of(file), usable)
    if not again:
        raise UnsupportedError(f"{fault}. {install.INSTALL_ADVICE}, or save it again.")
    return model_of(again, again.targets[0], threads, is_general=target in (None, *GENERAL_NAMES))
