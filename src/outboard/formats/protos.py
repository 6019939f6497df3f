"""The protobuf messages of legacy and ONNX files, declared here so that no compiler is needed."""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "number type name"; a * after the type repeats it. Enums travel as int32.
_LEGACY = {
    "Program": "1 Block* blocks, 4 Version version",
    "Version": "1 int64 number",
    "Block": "1 int32 index, 2 int32 parent, 3 Var* vars, 4 Op* ops",
    "Var": "1 bytes name, 2 VarType type, 3 bool persistable",
    "VarType": "1 int32 kind, 3 Dense dense, 4 Dense array",
    "Dense": "1 Tensor tensor, 2 int32 lod_level",
    "Tensor": "1 int32 dtype, 2 int64* dims",
    "Op": "1 Slot* inputs, 2 Slot* outputs, 3 bytes type, 4 Attr* attrs",
    "Slot": "1 bytes name, 2 bytes* variables",
    "Attr": "1 bytes name, 2 int32 type, 3 int32 int, 4 float float, 5 bytes string, "
    "6 int32* ints, 7 float* floats, 8 bytes* strings, 10 bool bool, 11 bool* bools, "
    "12 int32 block, 13 int64 long, 14 int32* blocks, 15 int64* longs, 16 double* doubles, "
    "17 bytes var, 18 bytes* vars, 19 double double, 20 Scalar scalar, 21 Scalar* scalars",
    "Scalar": "1 int32 type, 2 bool bool, 3 int64 long, 4 double double, 5 Complex complex",
    "Complex": "1 double real, 2 double imag",
}
_ONNX = {
    "Model": "7 Graph graph, 8 Opset* opsets, 14 Entry* metadata",
    "Opset": "1 bytes domain, 2 int64 version",
    "Entry": "1 bytes key, 2 bytes value",
    "Graph": "1 Node* nodes, 5 Tensor* initializers, 11 Info* inputs, 12 Info* outputs, "
    "15 Sparse* sparse",
    "Node": "1 bytes* inputs, 2 bytes* outputs, 4 bytes type, 5 Attr* attributes, 7 bytes domain",
    "Attr": "1 bytes name, 2 float float, 3 int64 int, 4 bytes string, 5 Tensor tensor, "
    "6 Graph graph, 7 float* floats, 8 int64* ints, 9 bytes* strings, 20 int32 type",
    "Tensor": "1 int64* dims, 2 int32 dtype, 4 float* floats, 5 int32* int32s, 7 int64* int64s, "
    "8 bytes name, 9 bytes raw, 10 double* doubles, 13 Entry* external, 14 int32 location",
    "Sparse": "1 Tensor values",
    "Info": "1 bytes name, 2 Type type",
    "Type": "1 TensorType tensor",
    "TensorType": "1 int32 dtype, 2 Shape shape",
    "Shape": "1 Size* sizes",
    "Size": "1 int64 value",
}


@functools.cache
def _pool(format: str) -> descriptor_pool.DescriptorPool:
    messages = {"legacy": _LEGACY, "onnx": _ONNX}[format]
    file = descriptor_pb2.FileDescriptorProto(name=f"{format}.proto", syntax="proto2")
    kinds = descriptor_pb2.FieldDescriptorProto
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for number, written, name in map(str.split, fields.split(", ")):
            label = kinds.LABEL_REPEATED if written.endswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if (kind := written.rstrip("*")) in messages:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def message_class(name: str, format: str = "legacy") -> Any:
    return message_factory.GetMessageClass(_pool(format).FindMessageTypeByName(name))
