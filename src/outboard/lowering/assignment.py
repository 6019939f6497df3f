"""Assigning boxes to one another."""

from __future__ import annotations

from outboard import prims
from outboard.ir import Value
from outboard.ir.types import INT32, INT64
from outboard.lowering.positions import flat
from outboard.ops.dispatch import lowers
from outboard.ops.records import assignment as ops

# Paddle takes a smaller entry for zero, except where it sorts: from this many rows on.
_SMALLEST, _SORTED_ROWS = 1e-6, 130


@lowers(ops.BipartiteMatch)
def bipartite_match(op: ops.BipartiteMatch) -> tuple[Value, Value]:
    prims.require_rank(op.dist_mat, 2, what="`dist_mat`")
    prims.require_kind(op.dist_mat, "f")
    rows, columns = op.dist_mat.shape
    # Ties go to the first column. A row of zeros in front stands for no match.
    entries = prims.pad(prims.transpose(op.dist_mat, (1, 0)), [(0, 0), (1, 0)])
    counts = (entries >= _SMALLEST) | ((entries > 0) & (prims.from_sizes(rows) >= _SORTED_ROWS))

    def any_left(free: Value) -> Value:
        return prims.reduce("maximum", free, [0, 1])

    def match_largest(free: Value, matches: Value) -> list[Value]:
        best = prims.arg_extreme("maximum", flat(prims.select(free, entries, 0)), 0)
        column, row = best / (rows + 1), prims.apply("modulo", best, rows + 1)
        free &= ~(
            prims.equal(prims.iota(columns, 0, 2), column) | prims.equal(prims.iota(rows + 1), row)
        )
        return [any_left(free), free, prims.scatter("set", matches, row, column)]

    unmatched = prims.full([columns], 0, INT64)
    _, matches = prims.while_loop(any_left(counts), [counts, unmatched], match_largest)
    if op.match_type == "per_prediction":
        close = prims.select((entries >= _SMALLEST) & (entries >= op.dist_threshold), entries, 0)
        matches = prims.select(matches > 0, matches, flat(prims.arg_extreme("maximum", close, 1)))
    chosen = prims.gather(entries, prims.iota(columns), matches)
    return prims.unsqueeze(prims.cast(matches - 1, INT32), 0), prims.unsqueeze(chosen, 0)
