"""`outboard.inference` against real Paddle's predictor."""

import json
import sys

import numpy as np
import pytest

from environments import paddle_python
from isolated import output_of
from recordings import assert_agrees, unpack

pytestmark = pytest.mark.integration

# The same program runs on both.
OBSERVE = """
import json, sys
from pathlib import Path
import numpy as np
from paddle import inference

def numbers(kind):
    return {name: int(x) for name, x in kind.__members__.items() if name != "BFLOAT16"}

seen = [numbers(k) for k in (inference.DataType, inference.PlaceType, inference.PrecisionType)]
arrays = []
for case in map(Path, sys.argv[2:]):
    (graph,) = (p for p in (case / "model").iterdir() if p.suffix in (".json", ".pdmodel"))
    parameters = graph.with_suffix(".pdiparams")
    config = inference.Config(str(graph), str(parameters) if parameters.exists() else "")
    seen.append([config.prog_file(), config.model_dir(), config.use_gpu(), config.ir_optim()])
    config.disable_mkldnn()
    config.disable_glog_info()
    config.switch_use_feed_fetch_ops(False)
    predictor = inference.create_predictor(config)
    names = predictor.get_input_names(), predictor.get_output_names()
    handles = list(map(predictor.get_input_handle, names[0]))
    feeds = np.load(case / "input_0.npz")
    for name, handle in zip(names[0], handles):
        handle.reshape(feeds[name].shape)
        handle.copy_from_cpu(feeds[name])
    predictor.run()
    handles += map(predictor.get_output_handle, names[1])
    seen.append([names, [(x.shape(), x.type().name, x.lod()) for x in handles]])
    arrays += [x.copy_to_cpu() for x in handles]
np.savez(sys.argv[1], *arrays)
Path(sys.argv[1] + ".json").write_text(json.dumps(seen))
"""
CASES = ["rnn.lstm_state", "field.atan2_axes", "core.cast", "detect.multiclass_nms3_regions"]


@pytest.mark.parametrize(
    ("version", "formats"), [("2.6.2", ["legacy"]), ("3.3.1", ["legacy", "pir"])]
)
def test_names_and_handles_are_paddles(tmp_path, version, formats):
    cases = [unpack(f"{name}.{kind}", tmp_path) for name in CASES for kind in formats]
    (script := tmp_path / "observe.py").write_text(OBSERVE)
    output_of([paddle_python(version), script, "theirs", *cases], tmp_path)
    output_of([sys.executable, "-m", "outboard.inference", script, "ours", *cases], tmp_path)
    ours, theirs = (
        json.loads((tmp_path / f"{who}.json").read_text()) for who in ("ours", "theirs")
    )
    assert ours == theirs
    with np.load(tmp_path / "ours.npz") as got, np.load(tmp_path / "theirs.npz") as expected:
        for name in expected:
            assert_agrees(got[name], expected[name])
