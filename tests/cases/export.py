"""Exports cases with real Paddle as the oracle. record.py and fuzz.py run it; Linux only.

Paddle 2.6 writes the legacy cases and Paddle 3 the PIR ones, from the same inputs and weights.
"""

import argparse
import inspect
import json
import multiprocessing
import random
import re
import runpy
import shutil
import sys
import zlib
from pathlib import Path

import numpy as np
import paddle
from paddle import inference
from paddle.base.proto import framework_pb2

LEGACY = paddle.__version__.startswith("2.")
FORMAT = "legacy" if LEGACY else "pir"
MODEL = "inference.pdmodel" if LEGACY else "inference.json"
PIR_DIALECTS = {"0": "builtin.", "1": "", "2": "cf."}
# Paddle 3 runs these even with IR optimisation off, and the first two change results.
ALWAYS_ON = [
    "delete_quant_dequant_linear_op_pass",
    "delete_weight_dequant_linear_op_pass",
    "constant_folding_pass",
]


class Case:
    """One small model and two sets of inputs.

    ops       operators that the saved file must hold; "a/b" accepts either spelling
    build     takes the inputs, named after its parameters; returns one output or several
    inputs    functions that each return an input's two arrays; sizes that differ are dynamic
    only      "legacy" or "pir", when the other format cannot express the case
    constant  the outputs are meant to be uniform, empty or the same for both sets of inputs
    rewrite   {"op.attribute": a float, or None to delete it}, to imitate another legacy writer
    prune     False keeps in-place writes that Paddle 3's exporter would take for dead code
    """

    def __init__(
        self,
        name,
        ops,
        build,
        *inputs,
        tol=1e-5,
        note="",
        only=None,
        constant=False,
        rewrite=None,
        prune=True,
    ):
        self.name, self.ops, self.build, self.inputs, self.tol, self.note = (
            name,
            ops,
            build,
            inputs,
            tol,
            note,
        )
        self.only, self.constant, self.rewrite, self.prune = only, constant, rewrite or {}, prune

    def save(self, folder):
        return save_model(self, folder)

    def rearrange(self, folder):
        """Change the model's files, once Paddle has run them."""


def save_model(case, folder):
    """Write the model and return its two feeds."""
    arrays = {
        name: draw()
        for name, draw in zip(inspect.signature(case.build).parameters, case.inputs, strict=False)
    }
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        inputs = [
            paddle.static.data(
                name,
                [m if m == n else -1 for m, n in zip(a.shape, b.shape, strict=False)],
                a.dtype.name,
            )
            for name, (a, b) in arrays.items()
        ]
        outputs = flatten(case.build(*inputs))
        if not LEGACY:
            # The exporter drops a final scale by 1 even if it has a bias, so give it one to drop.
            outputs = [
                paddle.scale(y) if y.get_defining_op().name() == "pd_op.scale" else y
                for y in outputs
            ]
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(startup)
        paddle.static.save_inference_model(
            str(folder / "inference"),
            inputs,
            outputs,
            executor,
            program=main,
            skip_prune_program=not case.prune,
        )
    return [{name: pair[i] for name, pair in arrays.items()} for i in range(2)]


def flatten(nest):
    return (
        [y for item in nest for y in flatten(item)] if isinstance(nest, (list, tuple)) else [nest]
    )


def tidy_legacy(path, rewrite):
    """Delete Python call stacks and rewrite attributes; return the operator names."""
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    ops = [op for block in program.blocks for op in block.ops]
    for op in ops:
        changes = {
            key.split(".")[1]: value
            for key, value in rewrite.items()
            if key.split(".")[0] == op.type
        }
        for attr in [attr for attr in op.attrs if attr.name in ("op_callstack", *changes)]:
            op.attrs.remove(attr)
        for name, value in changes.items():
            if value is not None:
                op.attrs.add(name=name, type=framework_pb2.FLOAT, f=value)
    path.write_bytes(program.SerializeToString())
    return {op.type for op in ops}


def tidy_pir(path):
    """Delete Python call stacks; return the operator names."""
    names = set()

    def visit(node):
        if node.get("#") == "p":
            names.add("builtin.parameter")
        elif "#" in node and "O" in node:
            dialect, name = node["#"].split(".")
            names.add(PIR_DIALECTS[dialect] + name)
            for key in {"A", "OA"} & node.keys():
                node[key] = [attr for attr in node[key] if attr["N"] != "op_callstack"]
        return node

    program = json.loads(path.read_text(), object_hook=visit)
    path.write_text(json.dumps(program, separators=(",", ":")))
    return names


def run_saved(model, feed):
    """Run a saved model in Paddle Inference, with IR optimisation and oneDNN off."""
    params = model.with_suffix(".pdiparams")
    config = inference.Config()
    config.set_prog_file(str(model))
    if params.exists():
        config.set_params_file(str(params))
    config.switch_ir_optim(False)
    for name in ALWAYS_ON:
        config.delete_pass(name)
    config.disable_mkldnn()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    predictor = inference.create_predictor(config)
    assert sorted(predictor.get_input_names()) == sorted(feed), "an input is unused"
    for name, array in feed.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    return [
        predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()
    ]


def export(case, folder):
    seed = zlib.crc32(case.name.encode()) >> 1
    np.random.seed(seed)
    paddle.seed(seed)
    model = folder / "model" / MODEL
    feeds = case.save(model.parent)
    ops = tidy_legacy(model, case.rewrite) if LEGACY else tidy_pir(model)
    for wanted in case.ops.split():
        assert ops & set(wanted.split("/")), f"{wanted} is not among {sorted(ops)}"
    results = [run_saved(model, feed) for feed in feeds]
    case.rearrange(model.parent)
    for i, (a, b) in enumerate(zip(*results, strict=False)):
        varies = len(np.unique(np.append(a, b))) > 1
        assert varies or case.constant, f"out{i} is constant"
    for i, (feed, outputs) in enumerate(zip(feeds, results, strict=False)):
        np.savez(folder / f"input_{i}.npz", **feed)
        np.savez(folder / f"expected_{i}.npz", **{f"out{j}": y for j, y in enumerate(outputs)})
    record = {
        "tol": case.tol,
        "oracle": f"paddle {paddle.__version__}",
        "ops": sorted(ops),
        "note": case.note,
    }
    (folder / "case.json").write_text(json.dumps(record) + "\n")


def export_apart(case, folder):
    """Export in a child process, so that cases share no state and an abort costs one case."""
    shutil.rmtree(folder, ignore_errors=True)
    child = multiprocessing.get_context("fork").Process(
        target=export, args=(case, folder), name=folder.name
    )
    child.start()
    child.join(60)
    child.kill()  # Paddle can hang in its handler for a crash.
    child.join()
    if child.exitcode:
        shutil.rmtree(folder, ignore_errors=True)
    return child.exitcode == 0


def fuzzed_cases(path, seeds):
    """One case from each of a file's FUZZERS, for each seed. Paddle may refuse any of them."""
    for fuzzer in runpy.run_path(path)["FUZZERS"]:
        for seed in seeds:
            name = f"{Path(path).stem}.{fuzzer.__name__}_{seed}"
            case = fuzzer(random.Random(name))
            case.name, case.constant = name, True
            yield case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="a file of definitions/ or fuzzers/")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="export the cases whose names match")
    parser.add_argument("--seeds", type=int, nargs=2, metavar=("FIRST", "COUNT"))
    args = parser.parse_args()
    paddle.enable_static()
    if args.seeds:
        cases = list(fuzzed_cases(args.source, range(args.seeds[0], sum(args.seeds))))
    else:
        cases = runpy.run_path(args.source)["CASES"]
    assert len({case.name for case in cases}) == len(cases), "two cases share a name"
    cases = [
        case for case in cases if case.only in (None, FORMAT) and re.search(args.only, case.name)
    ]
    failed = [
        case.name for case in cases if not export_apart(case, args.folder / f"{case.name}.{FORMAT}")
    ]
    print(f"{len(cases) - len(failed)} {FORMAT} cases; failed: {' '.join(failed) or 'none'}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
