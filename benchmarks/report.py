"""The race's results as Markdown tables and a chart."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from contest import Score
from workloads import Workload

NAMES = {
    "outboard": "Outboard",
    "paddle": "Paddle",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}
_BEGIN, _END = "<!-- benchmarks/race.py writes from here -->", "<!-- to here -->"

Results = Mapping[Workload, Mapping[str, Score]]


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _leads(scores: Mapping[str, Score]) -> tuple[float, float]:
    """Over Paddle, and over the best peer."""
    peers = {name: score.median for name, score in scores.items()}
    ours = peers.pop("outboard")
    return peers["paddle"] / ours, min(peers.values()) / ours


def latency_table(title: str, results: Results) -> str:
    rows = []
    for workload, scores in results.items():
        times = (f"{score.median * 1e3:.1f} ±{score.spread:.0%}" for score in scores.values())
        leads = (f"{lead:.2f}×" for lead in _leads(scores))
        rows.append([workload.label, *times, *leads, f"{scores['outboard'].error:.0e}"])
    means = map(statistics.geometric_mean, zip(*map(_leads, results.values()), strict=True))
    rows.append(["Geometric mean", *[""] * len(NAMES), *(f"**{mean:.2f}×**" for mean in means), ""])
    return _table(
        title, ["Milliseconds", *NAMES.values(), "Over Paddle", "Over best", "Error"], rows
    )


def start_up_table(results: Mapping[Workload, Mapping[str, tuple[float, float]]]) -> str:
    rows = (
        [workload.label, *(f"{s:.2f} s, {megabytes:.0f} MB" for s, megabytes in starts.values())]
        for workload, starts in results.items()
    )
    return _table("Process start to first result, and peak memory", ["", *NAMES.values()], rows)


def compile_table(ours: Mapping[Workload, float], stock: Mapping[Workload, float]) -> str:
    rows = [[workload.title, f"{seconds:.1f}", "", ""] for workload, seconds in ours.items()]
    for row, workload in zip(rows, ours, strict=True):
        if workload in stock:
            row[2:] = f"{stock[workload]:.1f}", f"{stock[workload] / ours[workload]:.1f}×"
    return _table(
        "Compiling with an empty cache", ["Seconds", "Outboard", "Stock TVM", "Lead"], rows
    )


def draw_chart(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), layout="constrained")
    axes = figure.subplots()
    colours = ("#d9480f", "#ced4da", "#868e96", "#495057")
    for rank, ((engine, name), colour) in enumerate(zip(NAMES.items(), colours, strict=True)):
        speeds = [scores["paddle"].median / scores[engine].median for scores in results.values()]
        places = [index + (rank - 1.5) / 5 for index in range(len(results))]
        bars = axes.bar(places, speeds, 0.2, label=name, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.set_xticks(range(len(results)), [workload.title for workload in results])
    axes.set_ylabel("Speed, with Paddle as 1")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(NAMES), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "outboard"}):
        figure.savefig(path, metadata={"Date": None})


def update_page(path: Path, figures: str) -> None:
    before, _, rest = path.read_text("utf-8").partition(_BEGIN)
    path.write_text(f"{before}{_BEGIN}\n\n{figures}\n\n{_END}{rest.partition(_END)[2]}", "utf-8")
