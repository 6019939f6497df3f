"""Runs RapidOCR 3's ONNX models on Outboard. Only `install` is public."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from outboard.api.compiling import compile
from outboard.errors import UnsupportedError
from outboard.formats.locate import TOP_CLASS, locate
from outboard.inference.precision import chosen_precision
from outboard.inference.progress import announcing
from outboard.ir import Array
from outboard.program import Precision
from outboard.runtime.model import Model
from outboard.system.files import Stamp, stamp_of

__all__ = ["install"]

_ENGINE = "onnxruntime"
_ACCELERATORS = ("use_cuda", "use_dml", "use_cann", "use_coreml")


def _module(name: str) -> Any:
    return importlib.import_module(f"rapidocr.{name}")


@dataclass(frozen=True)
class _Job:
    path: Path
    threads: int | None
    precision: Precision
    is_top_class_only: bool

    def compile(self) -> Model:
        files = replace(locate(self.path), is_top_class_only=self.is_top_class_only)
        with announcing(self.path.name):
            return compile(files, threads=self.threads, precision=self.precision)


# What the living sessions have compiled, for one another too.
_models: weakref.WeakValueDictionary[tuple[_Job, Stamp], Model] = weakref.WeakValueDictionary()


def _model_for(job: _Job) -> Model:
    key = job, stamp_of(job.path)
    return _models.get(key) or _models.setdefault(key, job.compile())


def _model_path(stage: Any, root: object, *, download: bool) -> Path:
    """Where RapidOCR's own engine would find the model of a stage."""
    if given := stage.get("model_path"):
        return Path(given)
    base = _module("inference_engine.base")
    fields = ("engine_type", "ocr_version", "task_type", "lang_type", "model_type")
    entry = base.InferSession.get_model_url(base.FileInfo(**{key: stage[key] for key in fields}))
    folder = Path(str(root)) if root else Path(base.__file__).parents[1] / "models"
    path = folder / Path(entry["model_dir"]).name
    if download:
        files, logger = _module("utils.download_file"), _module("utils.log").logger
        files.DownloadFile.run(
            files.DownloadFileInput(
                file_url=entry["model_dir"], sha256=entry["SHA256"], save_path=path, logger=logger
            )
        )
    return path


def _job(stage: Any, own: Any, *, download: bool) -> _Job:
    """`own` is the stage that is being opened, which alone has the shared settings yet."""
    count = own.engine_cfg.get("intra_op_num_threads", -1)
    threads = count if 1 <= count <= (os.cpu_count() or 1) else None
    path = _model_path(stage, own.get("model_root_dir"), download=download)
    return _Job(path, threads, chosen_precision(), is_top_class_only=stage.task_type.value == "rec")


def _other_jobs(own: Any) -> Iterator[_Job]:
    """RapidOCR opens its stages in turn. Those whose files are here can compile meanwhile."""
    select = importlib.import_module("omegaconf").OmegaConf.select
    for name in "Det", "Cls", "Rec":
        # A stage may stand alone. One that is set up wrongly says so when it is opened.
        with contextlib.suppress(Exception):
            stage, is_used = (select(own, f"..{x}") for x in (name, f"Global.use_{name.lower()}"))
            is_ours = is_used and stage is not own and stage.engine_type.value == _ENGINE
            if is_ours and (job := _job(stage, own, download=False)).path.is_file():
                yield job


class _Scores:
    """A recogniser's result. RapidOCR reads only the best class of each step, and its score.

    So only those are computed, until something asks for the rest.
    """

    def __init__(self, best: Array, classes: Array, whole: Callable[[], Array]) -> None:
        self._best, self._classes, self._whole = best, classes, functools.cache(whole)

    def max(self, axis: int | None = None, **options: Any) -> Any:
        if axis in (-1, self._best.ndim - 1) and not options:
            return self._best[..., 0]
        return self._whole().max(axis, **options)

    def argmax(self, axis: int | None = None, **options: Any) -> Any:
        if axis in (-1, self._best.ndim - 1) and not options:
            return self._classes[..., 0]
        return self._whole().argmax(axis, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._whole().__array__(dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._best)

    def __getitem__(self, index: Any) -> Any:
        return self._whole()[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._whole(), name)


class _Session:
    """What RapidOCR asks of an `InferSession`."""

    def __init__(self, stage: Any) -> None:
        self._job = _job(stage, stage, download=True)
        self._metadata = locate(self._job.path).metadata()
        with ThreadPoolExecutor(thread_name_prefix="outboard-compile") as pool:
            others = [pool.submit(_model_for, job) for job in _other_jobs(stage)]
            self.model = _model_for(self._job)
        self._kept = [other.result() for other in others if not other.exception()]

    @functools.cached_property
    def _whole_model(self) -> Model:
        return _model_for(replace(self._job, is_top_class_only=False))

    def __call__(self, batch: Array) -> Array | _Scores:
        results = self.model(batch)
        # Only an ONNX model is given the two outputs for its top class.
        if not self._job.is_top_class_only or [x.name for x in self.model.outputs] != TOP_CLASS:
            return results[0]
        return _Scores(results[0], results[1], lambda: self._whole_model(batch)[0])

    def get_input_names(self) -> list[str]:
        return [spec.name for spec in self.model.inputs]

    def have_key(self, key: str = "character") -> bool:
        return key in self._metadata

    def get_character_list(self, key: str = "character") -> list[str]:
        return self._metadata[key].splitlines()

    def get_dict_key_url(self, file_info: object) -> Any:
        return _module("inference_engine.base").InferSession.get_dict_key_url(file_info)


def install() -> None:
    """From now on, what RapidOCR would run with ONNX Runtime on the CPU runs on Outboard."""
    try:
        original = _module("inference_engine.base").get_engine
    except ImportError as error:
        raise UnsupportedError(
            f"RapidOCR 3 cannot be imported ({error}). Install it with: pip install rapidocr"
        ) from error
    if original.__module__ == __name__:
        return

    def open_session(stage: Any) -> object:
        if stage.get("session") is not None or any(map(stage.engine_cfg.get, _ACCELERATORS)):
            return original(stage.engine_type)(stage)
        return _Session(stage)

    def get_engine(engine_type: Any) -> object:
        return open_session if engine_type.value == _ENGINE else original(engine_type)

    for name, module in list(sys.modules.items()):
        if name.startswith("rapidocr.") and getattr(module, "get_engine", None) is original:
            vars(module)["get_engine"] = get_engine
