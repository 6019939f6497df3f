"""Makes the ONNX model of a program."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from outboard import prims
from outboard._version import __version__
from outboard.errors import UnsupportedError
from outboard.export.hoist_random import hoist_random
from outboard.export.onnx.builder import Constants, GraphBuilder, Names, reads
from outboard.export.onnx.calls import element_type
from outboard.export.onnx.checks import checks_to_keep
from outboard.export.onnx.graphs import Settings, Writer
from outboard.export.onnx.legalize import legalize
from outboard.export.onnx.support import choose_opset
from outboard.ir import Graph, Value
from outboard.program import Program, describe_ports, graph_of
from outboard.runtime.feeds import TensorSpec


def build_model(program: Program, opset: int | None) -> onnx.ModelProto:
    source = hoist_random(graph_of(program))
    opset = choose_opset(source, opset)
    graph = legalize(source, opset)
    inputs = [_valid_name(spec) for spec in program.inputs]
    tensors = Names([*inputs, *(spec.name for spec in program.outputs)])
    outputs = _output_names(program.outputs, graph, inputs, tensors)
    weights = (node.primitive for node in source.walk())
    labels = {id(w.array): w.label for w in weights if isinstance(w, prims.Weight)}

    builder = GraphBuilder(tensors, Names(), Constants(tensors))
    Writer(Settings(opset, checks_to_keep(source), labels), builder).write(graph, inputs, outputs)
    main = builder.graph("main", _ports(inputs, graph.inputs), _ports(outputs, graph.outputs))
    imports = [helper.make_opsetid("", opset)]
    model = helper.make_model(
        main,
        opset_imports=imports,
        ir_version=helper.find_min_ir_version_for(imports),
        producer_name="outboard",
        producer_version=__version__,
    )
    used = reads(main.node)
    for name, array in builder.constants.arrays.items():
        if name in used:
            # In place: protobuf copies a message by serializing it, which fails above 2 GB.
            tensor = model.graph.initializer.add(name=name, data_type=element_type(array.dtype))
            tensor.dims.extend(array.shape)
            tensor.raw_data = np.asarray(array, array.dtype.newbyteorder("<")).tobytes()
    return model


def _valid_name(spec: TensorSpec) -> str:
    if not spec.name or spec.name.encode(errors="replace").decode() != spec.name:
        raise UnsupportedError(f"ONNX does not allow the name {spec.name!r}. Rename the tensor.")
    return spec.name


def _output_names(
    specs: Sequence[TensorSpec], graph: Graph, inputs: Sequence[str], tensors: Names
) -> list[str]:
    """In ONNX a name has one value, and an output is listed once. A clash gets a number."""
    holders, names = dict(zip(inputs, graph.inputs, strict=True)), list[str]()
    for name, value in zip(map(_valid_name, specs), graph.outputs, strict=True):
        clashes = name in names or holders.get(name, value) is not value
        names.append(tensors.fresh(name) if clashes else name)
    return names


def _ports(names: Sequence[str], values: Sequence[Value]) -> list[onnx.ValueInfoProto]:
    specs = describe_ports(names, values)
    return [helper.make_tensor_value_info(s.name, element_type(s.dtype), s.shape) for s in specs]
