"""Runs exported models with each of real Paddle's loaders. Start it with Paddle's Python.

Each folder holds a model and input_K.npz. It gains LOADER_K.npz, or LOADER.txt with an error.
"""

import json
import os
import signal
import sys
import traceback
from pathlib import Path

import numpy as np
import paddle
from paddle import inference


def predictor(prefix, names):
    model = inference.create_predictor(inference.Config(f"{prefix}.json", f"{prefix}.pdiparams"))
    assert sorted(model.get_input_names()) == sorted(names["inputs"]), model.get_input_names()
    assert model.get_output_names() == names["outputs"], model.get_output_names()

    def run(arrays):
        for name, array in zip(names["inputs"], arrays, strict=True):
            model.get_input_handle(name).copy_from_cpu(array)
        model.run()
        return [model.get_output_handle(name).copy_to_cpu() for name in names["outputs"]]

    return run


def jit(prefix, names):
    layer = paddle.jit.load(prefix)

    def run(arrays):
        results = layer(*map(paddle.to_tensor, arrays))
        return [x.numpy() for x in (results if isinstance(results, list | tuple) else [results])]

    return run


def static(prefix, names):
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    program, inputs, outputs = paddle.static.load_inference_model(prefix, executor)
    assert inputs == names["inputs"], inputs
    return lambda arrays: executor.run(program, dict(zip(inputs, arrays, strict=True)), outputs)


def answer(folder, loader):
    names = json.loads((folder / "names.json").read_text())
    run = loader(str(folder / "inference"), names)
    for path in sorted(folder.glob("input_*.npz")):
        results = run(list(np.load(path).values()))
        np.savez(folder / path.name.replace("input", loader.__name__), *results)


def isolated(folder, loader):
    """In a process of its own, so that a crash or a change of global state does not spread."""
    report = folder / f"{loader.__name__}.txt"
    if (child := os.fork()) == 0:
        signal.alarm(300)
        try:
            answer(folder, loader)
        except Exception:
            report.write_text(traceback.format_exc())
        os._exit(0)
    if status := os.waitpid(child, 0)[1]:
        report.write_text(f"Paddle ended with status {status}.")


if __name__ == "__main__":
    loaders, *folders = sys.argv[1:]
    for folder in folders:
        for name in loaders.split(","):
            isolated(Path(folder), {"predictor": predictor, "jit": jit, "static": static}[name])
