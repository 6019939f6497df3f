"""The race's results as Markdown tables and a chart."""

from __future__ import annotations

import re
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
    "mnn": "MNN",
}

Results = Mapping[Workload, Mapping[str, Score]]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _lead(scores: Mapping[str, Score]) -> float:
    """Over the best peer."""
    best = min(scores[name].median for name in NAMES if name in scores and name != "outboard")
    return best / scores["outboard"].median


def _mean(ratios: Iterable[float]) -> str:
    return f"**{statistics.geometric_mean(ratios):.2f}×**"


def latency_table(groups: Iterable[Results], at_peak: Mapping[Workload, float]) -> str:
    """`at_peak` has the seconds that each would take at the machine's peak."""
    rows = []
    for results in filter(None, groups):
        for workload, scores in results.items():
            times = (f"{scores[x].median * 1e3:.1f}" if x in scores else "–" for x in NAMES)
            own = scores["outboard"]
            figures = (
                f"{_lead(scores):.2f}×",
                f"{at_peak[workload] / own.median:.0%}",
                f"{own.error:.0e}",
            )
            rows.append([workload.label, *times, *figures])
        rows.append(
            ["Geometric mean", *[""] * len(NAMES), _mean(map(_lead, results.values())), "", ""]
        )
    return _table(["Milliseconds", *NAMES.values(), "Over best", "Of peak", "Error"], rows)


def narrow_table(results: Results) -> str:
    """Each engine's error stands beside its time. "float32" is Outboard without narrow products."""

    def cell(score: Score | None) -> str:
        return f"{score.median * 1e3:.1f} ({score.error:.0e})" if score else "–"

    ratios = [(_lead(x), x["float32"].median / x["outboard"].median) for x in results.values()]
    rows = [
        [workload.label, *(cell(scores.get(x)) for x in NAMES), *(f"{x:.2f}×" for x in pair)]
        for (workload, scores), pair in zip(results.items(), ratios, strict=True)
    ]
    rows.append(["Geometric mean", *[""] * len(NAMES), *map(_mean, zip(*ratios, strict=True))])
    return _table(["Milliseconds (error)", *NAMES.values(), "Over best", "Over float32"], rows)


def start_up_table(results: Mapping[Workload, Mapping[str, tuple[float, float]]]) -> str:
    rows = (
        [workload.label, *(f"{s:.2f} s, {megabytes:.0f} MB" for s, megabytes in starts.values())]
        for workload, starts in results.items()
    )
    return _table(["", *NAMES.values()], rows)


def compile_table(results: Mapping[Workload, tuple[float, float]]) -> str:
    rows = ([w.title, *(f"{x:.1f}" for x in times)] for w, times in results.items())
    return _table(["", "Seconds", "CPU seconds"], rows)


def draw_chart(results: Results, machine: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.subplots()
    colours = ("#d9480f", "#dee2e6", "#adb5bd", "#6c757d", "#343a40")
    for rank, ((engine, name), colour) in enumerate(zip(NAMES.items(), colours, strict=True)):
        speeds = [
            _lead(scores) * scores["outboard"].median / scores[engine].median
            if engine in scores
            else 0
            for scores in results.values()
        ]
        places = [index + (rank - 2) / 6 for index in range(len(results))]
        bars = axes.bar(places, speeds, 1 / 6, label=name, color=colour)
        if engine == "outboard":
            axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.set_xticks(range(len(results)), [w.title for w in results], rotation=30, ha="right")
    axes.set_ylabel("Speed, with the best peer as 1")
    axes.set_title(machine.replace("`", ""), loc="right", fontsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(NAMES), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "outboard"}):
        figure.savefig(path, metadata={"Date": None})


def update_page(path: Path, section: str, figures: str) -> None:
    """A section has a table for each CPU, after a line that names it. The page need not show it."""

    def updated(found: re.Match[str]) -> str:
        tables = [*re.split(r"\n\n(?=.*, target `)", found[2].strip()), figures]
        by_machine = {table.partition("\n")[0]: table for table in tables if table}
        return "\n\n".join([found[1], *by_machine.values(), found[3]])

    marks = re.compile(f"(<!-- race.py --section {section} -->)(.*?)(<!-- to here -->)", re.DOTALL)
    path.write_text(marks.sub(updated, path.read_text("utf-8")), "utf-8")
