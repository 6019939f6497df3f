"""Time Outboard's ONNX exports against Paddle2ONNX 1.3.1's, both under ONNX Runtime. Linux only.

The first run installs the peers and makes the models. Use an otherwise idle machine.
"""

from __future__ import annotations

import argparse

import onnx

import outboard
from contest import Score, race
from machine import describe_machine
from workloads import MAIN, Workload

# As benchmarks/engines.py names them: Paddle2ONNX's file, then Outboard's.
_ENGINES = ("onnxruntime", "exported")
_HEADINGS = ("Model", "Paddle2ONNX", "Outboard", "Ratio", "Nodes")


def _milliseconds(score: Score) -> str:
    return f"{score.median * 1000:.1f} ms ±{score.spread:.0%}"


def _nodes(model: onnx.ModelProto) -> int:
    return sum(node.op_type != "Constant" for node in model.graph.node)


def row(workload: Workload, threads: int, rounds: int) -> list[str]:
    workload.prepare()
    ours = outboard.to_onnx(outboard.load(workload.file), workload.folder / "outboard.onnx")
    nodes = f"{_nodes(onnx.load(workload.folder / 'model.onnx'))} → {_nodes(ours)}"
    old, new = race(workload, _ENGINES, threads, False, rounds).values()
    ratio = f"{new.median / old.median:.2f}"
    return [workload.label, _milliseconds(old), _milliseconds(new), ratio, nodes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=[w.model for w in MAIN])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=20, help="turns for each export")
    options = parser.parse_args()
    print(describe_machine(options.threads), end="\n\n")
    print(f"| {' | '.join(_HEADINGS)} |\n|{'---|' * len(_HEADINGS)}")
    for workload in MAIN:
        if not options.model or workload.model in options.model:
            print(f"| {' | '.join(row(workload, options.threads, options.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
