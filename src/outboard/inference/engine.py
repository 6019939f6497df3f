"""The compiled model that a predictor and its clones share."""

from __future__ import annotations

from collections.abc import Mapping

from outboard.api.compiling import compile, load_compiled
from outboard.formats.locate import ModelFiles, locate
from outboard.ir import Array
from outboard.program import Precision
from outboard.runtime.feeds import TensorSpec
from outboard.runtime.saved import is_named_as_saved
from outboard.system.files import PathLike
from outboard.system.install import has_compiler


def _widened(spec: TensorSpec, shape: tuple[int, ...]) -> list[int | None]:
    """The sizes of `spec` that `shape` agrees with. The others vary."""
    return [new if old == new else None for old, new in zip(spec.shape, shape, strict=True)]


def _breaks_fixed_size(spec: TensorSpec, shape: tuple[int, ...]) -> bool:
    pairs = zip(spec.shape, shape, strict=False)
    return len(shape) == len(spec.shape) and any(isinstance(a, int) and a != b for a, b in pairs)


class Engine:
    """Paddle's predictor ignores the sizes that a file declares, and programs rely on that.

    So a fixed size is compiled in only until a feed departs from it. That second compile reads
    a snapshot of the files, which may have changed by then.
    """

    def __init__(self, source: PathLike, threads: int, precision: Precision) -> None:
        self._precision = precision
        self._source: ModelFiles | None = None
        if not isinstance(source, ModelFiles) and is_named_as_saved(source):
            self.model = load_compiled(source, threads=threads)
        else:
            self._source = locate(source).snapshot(on_disk=True)
            self.model = compile(self._source, threads=threads, precision=precision)

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        # Clones may race to replace the model. Each runs one that suits its own feeds.
        model = self.model
        if self._source and any(_breaks_fixed_size(x, feeds[x.name].shape) for x in model.inputs):
            if has_compiler():
                from outboard.api.loading import load

                # This finds sizes that the network cannot take, with no compile.
                load(self._source, shapes={name: array.shape for name, array in feeds.items()})
            shapes = {spec.name: _widened(spec, feeds[spec.name].shape) for spec in model.inputs}
            model = self.model = compile(
                self._source, shapes=shapes, threads=model.threads, precision=self._precision
            )
        return model.run(feeds)
