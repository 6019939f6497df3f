"""The protobuf messages of the legacy format, declared here so that no compiler is needed."""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "number type name"; a * after the type repeats it. Enums travel as int32.
_MESSAGES = {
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
    "Scalar": "1 int32 type, 2 bool bool, 3 int64 long, 4 double double",
}


@functools.cache
def _pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="legacy.proto", syntax="proto2")
    kinds = descriptor_pb2.FieldDescriptorProto
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, written, name in map(str.split, fields.split(", ")):
            label = kinds.LABEL_REPEATED if written.endswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if (kind := written.rstrip("*")) in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))
