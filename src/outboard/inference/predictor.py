"""`Predictor`: a model, and handles that hold the inputs and outputs of one caller."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt

from outboard.errors import InputError, UnsupportedError
from outboard.inference.config import Config, model_source, precision_for, thread_count
from outboard.inference.engine import Engine
from outboard.inference.handles import Tensor
from outboard.inference.progress import announcing
from outboard.ir import Array


class _Result(np.ndarray[Any, Any]):
    """Paddle's `run(inputs)` returns its own tensors, which callers convert with `numpy()`."""

    def numpy(self) -> Array:
        return np.asarray(self)


def _find(handles: Mapping[str, Tensor], name: str, kind: str) -> Tensor:
    if not isinstance(name, str) or name not in handles:
        raise InputError(f"there is no {kind} {name!r}. The model's {kind}s are {list(handles)}.")
    return handles[name]


class Predictor:
    """Its handles hold one run's data, so give each thread a `clone()`."""

    def __init__(self, config: Config) -> None:
        if not isinstance(config, Config):
            raise InputError(
                f"a predictor is made from an outboard.inference.Config, not a {type(config)}."
            )
        self._attach(Engine(model_source(config), thread_count(config), precision_for(config)))

    def _attach(self, engine: Engine) -> None:
        self._engine = engine
        self._inputs = {
            spec.name: Tensor(spec, f"input {spec.name!r} has no data. Call copy_from_cpu first.")
            for spec in engine.model.inputs
        }
        self._outputs = {
            spec.name: Tensor(spec, f"output {spec.name!r} has no data. Call run first.")
            for spec in engine.model.outputs
        }

    def clone(self) -> Predictor:
        """A predictor with handles of its own, which shares the code, weights and workers."""
        twin = object.__new__(type(self))
        twin._attach(self._engine)
        return twin

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return [spec.name for spec in self._engine.model.outputs]

    def get_input_handle(self, name: str) -> Tensor:
        return _find(self._inputs, name, "input")

    def get_output_handle(self, name: str) -> Tensor:
        return _find(self._outputs, name, "output")

    def run(self, inputs: Sequence[npt.ArrayLike] | None = None) -> list[_Result] | None:
        """Run on what the input handles hold. Given `inputs` in order, return the outputs too."""
        for handle in self._outputs.values():
            handle._array = None  # A failed run must not leave the last one's answers.
        if inputs is not None:
            self._fill(inputs)
        results = self._engine.run({name: x._contents() for name, x in self._inputs.items()})
        for name, result in zip(self.get_output_names(), results, strict=True):
            self._outputs[name]._hold(result)
        return None if inputs is None else [result.copy().view(_Result) for result in results]

    def _fill(self, inputs: Sequence[npt.ArrayLike]) -> None:
        if not isinstance(inputs, list | tuple) or len(inputs) != len(self._inputs):
            raise InputError(f"run takes a list with one array for each of {list(self._inputs)}.")
        for handle, data in zip(self._inputs.values(), inputs, strict=True):
            handle.share_external_data(data)

    def try_shrink_memory(self) -> int:
        return self._engine.model.shrink_memory()

    def clear_intermediate_tensor(self) -> None:
        """Has no effect: a run keeps no tensors, only the room for them."""

    def register_output_hook(self, hook: Callable[..., object]) -> NoReturn:
        raise UnsupportedError(
            "hooks see single operators, but Outboard fuses them. To find an operator that goes "
            "wrong, run `outboard verify`."
        )

    register_input_hook = register_output_hook


def create_predictor(config: Config) -> Predictor:
    """Compile the model that `config` names, or find it in the cache."""
    name = config.prog_file() or config.model_dir() if isinstance(config, Config) else ""
    with announcing(name or "the model"):
        return Predictor(config)


class PredictorPool:
    """`size` predictors that share one compiled model."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"the pool's size is {size!r}, but must be 1 or more.")
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not isinstance(index, int | np.integer) or not 0 <= index < len(self._predictors):
            raise InputError(f"a pool of {len(self._predictors)} has no predictor {index!r}.")
        return self._predictors[index]

    retrive = retrieve  # Paddle 2's spelling.
