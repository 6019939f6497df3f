"""The unchanged RapidOCR 3, on its own models, against itself on ONNX Runtime."""

import json
import re
import sys

import numpy as np
import pytest
from PIL import Image

import outboard
from isolated import ROOT, output_of
from ocr_tools import WITHOUT_COMPILER, ocr_python
from pictures import LINES, render

pytestmark = pytest.mark.xdist_group("ocr tools")

READ = """
import json, pathlib
from rapidocr import RapidOCR

tool = RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1})
found = {}
for path in sorted(pathlib.Path().glob("*.png")):
    page = tool(str(path), return_word_box=True)
    boxes = [] if page.boxes is None else page.boxes.tolist()
    words = [word for line in page.word_results for word, *_ in line] if page.txts else []
    found[path.stem] = [page.txts or [], boxes, page.scores or [], words]
print(json.dumps(found))
"""
ON_ONNX_RUNTIME = "import onnxruntime; onnxruntime.disable_telemetry_events()"
ON_OUTBOARD = """
import sys
sys.modules.update(onnx=None, onnxruntime=None)
import rapidocr.main, outboard
outboard.integrations.rapidocr.install()
outboard.integrations.rapidocr.install()
"""
THREADS = """
stages = tool.text_det, tool.text_cls, tool.text_rec
assert [stage.session.model.threads for stage in stages] == [1, 1, 1]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, page = tmp_path_factory.mktemp("pages"), render(LINES)
    page.save(path / "page.png")
    page.rotate(180).save(path / "upside-down.png")
    page.rotate(-12, Image.BICUBIC, True, fillcolor="white").save(path / "tilted.png")
    render(LINES[:1]).rotate(-90, expand=True).save(path / "vertical.png")
    clear = Image.new("RGBA", page.size)
    clear.putalpha(page.convert("L").point(lambda grey: 255 - grey))
    clear.save(path / "transparent.png")
    Image.new("RGB", (200, 200), "white").save(path / "blank.png")
    return path


@pytest.fixture(scope="module")
def readings(folder):
    return json.loads(output_of([ocr_python(), "-c", ON_OUTBOARD + READ + THREADS], folder))


@pytest.mark.integration
def test_it_reads_as_on_onnx_runtime(folder, readings):
    command = [ocr_python(), "-c", ON_ONNX_RUNTIME + READ]
    expected = json.loads(output_of(command, folder, ORT_DISABLE_TELEMETRY="1"))
    assert readings.keys() == expected.keys()
    for name, (texts, boxes, scores, words) in readings.items():
        assert (texts, words) == (expected[name][0], expected[name][3])
        np.testing.assert_allclose(boxes, expected[name][1], rtol=0, atol=1)
        np.testing.assert_allclose(scores, expected[name][2], rtol=0, atol=1e-3)
    for name in "page", "tilted", "transparent", "upside-down":
        assert sorted(readings[name][0]) == sorted(LINES), name
    assert (readings["vertical"][0], readings["blank"][0]) == (LINES[:1], [])


@pytest.mark.integration
def test_the_readme_reads_a_page_from_the_cache_alone(folder, readings):
    (code,) = re.findall(r'python -c "(.*?)"\n', (ROOT / "README.md").read_text(), re.DOTALL)
    code = WITHOUT_COMPILER + code.replace("docs/page.png", str(ROOT / "docs/page.png"))
    assert "Invoice 20481" in output_of([ocr_python(), "-c", code], folder)


def test_all_scores_are_computed_only_on_request():
    whole, calls = np.random.default_rng(0).random((2, 3, 5)), []
    best = whole.max(2, keepdims=True), whole.argmax(2, keepdims=True)
    scores = outboard.integrations.rapidocr._Scores(*best, lambda: calls.append(1) or whole)
    assert np.array_equal(scores.max(axis=2), whole.max(2))
    assert np.array_equal(scores.argmax(axis=-1), whole.argmax(2)) and not calls
    assert np.array_equal(np.asarray(scores), whole) and np.array_equal(scores[1], whole[1])
    assert (scores.shape, scores.max(), scores.argmax()) == (
        whole.shape,
        whole.max(),
        whole.argmax(),
    )
    assert calls == [1]


def test_without_rapidocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(outboard.OutboardError, match="pip install rapidocr"):
        outboard.integrations.rapidocr.install()
