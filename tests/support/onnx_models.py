"""Small ONNX models, written in ONNX's text form."""

import onnx
import onnx.parser


def parse(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]>\n{text}')


def save(folder, text, opset=17):
    onnx.save(parse(text, opset), path := folder / "net.onnx")
    return path
