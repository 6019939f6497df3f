"""Runs LLVM's machine verifier over the kernels of models: TARGET MODEL...

The verifier aborts the process, and is switched on for all of its threads. So this is a script.
"""

import os
import re
import sys
import tempfile
from dataclasses import replace

import outboard
from outboard import pipeline
from outboard.cpu.build import Emitter, support_unit
from outboard.cpu.emit.llvm import Unit
from outboard.cpu.schedule.verifier import verify
from outboard.cpu.target import find_target
from outboard.program import graph_of

# The second turns off a way of tracking variables for debuggers, which miscounts fences.
FLAGS = "-verify-machineinstrs", "-experimental-debug-variable-locations:uint=2"
# Stale notes for the register allocator, which works them out again. The plain one has none.
HARMLESS, PLAIN_ALLOCATOR = "Kill missing from LiveVariables", "-optimize-regalloc:uint=2"


def complaints(unit, *flags):
    with tempfile.TemporaryFile("w+") as log:
        if not (child := os.fork()):
            os.dup2(log.fileno(), 2)
            unit.object_code(*FLAGS, *flags)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        log.seek(0)
        found = set(re.findall(r"Bad machine code: (.*) \*\*\*", text := log.read()))
    return (found or {text}) if status else set()


def main(name, *models):
    # Only a target that gains by it takes any notice of the precision.
    target, seen = replace(find_target(name), precision="fast"), set()
    support_unit(target).object_code(*FLAGS, "-debug-pass:uint=2")  # Shows that it is on.
    for model in models:
        verify(schedule := pipeline.schedule_for(graph_of(outboard.load(model)), target))
        *units, _driver = Emitter(schedule).units()
        new = {name: f for unit in units for name, f in unit.functions.items() if f not in seen}
        seen.update(new.values())
        if new and (found := complaints(unit := Unit(new, target))):
            found = complaints(unit, PLAIN_ALLOCATOR) if found == {HARMLESS} else found
            assert not found, f"{model}: {found}"
    print(len(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
