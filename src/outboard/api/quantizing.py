"""Making an int8 Program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from outboard.errors import InputError
from outboard.program import Program, require_program
from outboard.quantization import selection
from outboard.runtime.feeds import Feeds, bind_feeds
from outboard.store.rebuilding import silent
from outboard.system.forking import holding_off_forks
from outboard.system.headroom import reporting_memory


@holding_off_forks()
@reporting_memory("quantise the model")
def quantize(
    program: Program,
    samples: Iterable[Feeds | npt.ArrayLike],
    *,
    max_error: float = selection.DEFAULT_ERROR,
    threads: int | None = None,
) -> Program:
    """`program` with as many of its products in int8 as `max_error` allows.

    Each of `samples` is a dict of inputs by name, or the array for a model of one input. The error
    is the root mean square of an output's differences on them, over that of the output itself.
    """
    require_program(program, "quantize")
    if isinstance(samples, Mapping | str | np.ndarray) or not isinstance(samples, Iterable):
        raise InputError("samples must be a list, with the inputs of one call in each item.")
    named = {}
    for number, sample in enumerate(samples):
        is_alone = len(program.inputs) == 1 and not isinstance(sample, Mapping)
        try:
            feeds: Any = {program.inputs[0].name: sample} if is_alone else sample
            # A generator may fill one array again and again.
            named[f"sample {number}"] = [x.copy() for x in bind_feeds(program.inputs, feeds)]
        except InputError as error:
            raise InputError(f"sample {number}: {error}") from None
    return selection.quantize(program, named, max_error, threads, silent).program
