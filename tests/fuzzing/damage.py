"""Ways to damage a model's files or its feeds. Each takes a `random.Random`."""

import json
import math

import numpy as np

from outboard.formats.matching import LEGACY_SCHEMAS, PIR_SCHEMAS
from outboard.formats.protos import message_class
from outboard.ops.onnx import SCHEMAS as ONNX_SCHEMAS

INT32S = (0, 1, -1, 2, 3, 7, -2, -100, 100_000, 2**31 - 1, -(2**31))
INT64S = (*INT32S, 2**32, 2**40, 2**62, 2**63 - 1, -(2**63))
FLOATS = (0.0, -1.0, 0.5, 1e-30, 1e9, 1e30, -1e30, math.inf, math.nan)
JSON_VALUES = (*INT64S, *FLOATS, 2**70, "", "x", "{0}\x1b", None, True, [], [[]], {})


def any_bytes(data, rng):
    start = rng.randrange(min(len(data), rng.choice([40, len(data), len(data)])))
    end = rng.choice([start, start + 1, start + 1, start + 1, start + 9, len(data)])
    return data[:start] + rng.choice([b"", b"\xff" * 9, *[rng.randbytes(1)] * 4]) + data[end:]


def _resized(items, rng):
    return rng.choice([items[:-1], items[1:], items + items[-1:], items * 40, items[::-1], []])


def _json_places(item, path=()):
    """(holder, key, the keys that lead there) for everything in a document."""
    if isinstance(item, dict | list):
        for key in item if isinstance(item, dict) else range(len(item)):
            if key != "OA" and not (key == "AT" and item.get("N") == "struct_name"):
                yield item, key, (*path, key)
                yield from _json_places(item[key], (*path, key))


def _json_structure(places, rng):
    (holder, key, _), (other, other_key, _) = rng.sample(places, 2)
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice([*JSON_VALUES, json.loads(json.dumps(other[other_key]))])


def _json_value(places, rng):
    holder, key, _ = rng.choice(places)
    if isinstance(old := holder[key], list):
        holder[key] = _resized(old, rng)
    elif isinstance(old, bool):
        holder[key] = not old
    else:
        holder[key] = rng.choice(INT64S if isinstance(old, int) else (*INT64S, *FLOATS))


def _json_attribute(places, rng):
    values = [(h, k, p) for h, k, p in places if "AT" in p and not isinstance(h[k], dict | str)]
    _json_value(values, rng)


def _json_input(places, rng):
    inputs = [h["O"][0]["TT"]["D"] for h, k, _ in places if k == "#" and h[k] == "1.data"]
    if not inputs:
        return
    declared = rng.choice(inputs)
    if rng.random() < 0.2:
        declared[0] = {"#": f"0.t_{rng.choice(['bool', 'ui8', 'i32', 'i64', 'f16', 'f64'])}"}
    else:
        _json_value([(declared, 1, ()), *_json_places(declared[1])], rng)


def _json_wiring(places, rng):
    names = [(h, k) for h, k, p in places if k == "#" and p[-3:-2] == ("ops",)]
    if rng.random() < 0.4:
        holder, key = rng.choice(names)
        holder[key] = f"1.{rng.choice(sorted(PIR_SCHEMAS))}"
    else:
        numbers = [holder for holder, key, _ in places if key == "%"]
        rng.choice(numbers)["%"] = rng.choice(numbers)["%"]


def pir_graph(data, rng):
    document = json.loads(data)
    ways = [_json_structure, _json_input, _json_wiring, *[_json_attribute] * 3]
    rng.choice(ways)(list(_json_places(document)), rng)
    return json.dumps(document).encode()


def _message_places(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if hasattr(value, "add") else [value]:
                yield from _message_places(inner)


def _message_value(places, rng):
    message, field = rng.choice(places)
    odd = {
        field.TYPE_BOOL: (False, True),
        field.TYPE_INT32: INT32S,
        field.TYPE_INT64: INT64S,
        field.TYPE_FLOAT: FLOATS,
        field.TYPE_DOUBLE: FLOATS,
        field.TYPE_BYTES: (b"", b"{0}\x1b\xff", b"1e30", b"nan"),
    }.get(field.type)
    if odd is None:
        message.ClearField(field.name)
    elif not hasattr(items := getattr(message, field.name), "append"):
        setattr(message, field.name, rng.choice(odd))
    elif rng.random() < 0.3:
        items[:] = _resized(list(items), rng)
    else:
        items[rng.randrange(len(items))] = rng.choice(odd)


def _operators(program):
    return [op for block in program.blocks for op in block.ops]


def _message_structure(program, rng):
    _message_value(list(_message_places(program)), rng)


def _message_attribute(program, rng):
    places = [
        (message, field)
        for op in _operators(program)
        for attr in op.attrs
        if not attr.name.startswith((b"op_", b"with_quant"))
        for message, field in _message_places(attr)
        if field.name not in ("name", "type")
    ]
    _message_value(places, rng)


def _message_input(program, rng):
    fed = [op.outputs[0].variables[0] for op in _operators(program) if op.type == b"feed"]
    tensors = [var.type.dense.tensor for var in program.blocks[0].vars if var.name in fed]
    if tensors:
        _message_value(list(_message_places(rng.choice(tensors))), rng)


def _message_wiring(program, rng):
    slots = [s for op in _operators(program) for s in (*op.inputs, *op.outputs) if s.variables]
    if rng.random() < 0.4:
        rng.choice(_operators(program)).type = rng.choice(sorted(LEGACY_SCHEMAS)).encode()
    else:
        rng.choice(slots).variables[0] = rng.choice(slots).variables[0]


def legacy_graph(data, rng):
    program = message_class("Program").FromString(data)
    ways = [_message_structure, _message_input, _message_wiring, *[_message_attribute] * 3]
    rng.choice(ways)(program, rng)
    return program.SerializeToString()


def _onnx_nodes(graph):
    for node in graph.nodes:
        yield node
        for attribute in node.attributes:
            yield from _onnx_nodes(attribute.graph)


def _onnx_attribute(model, rng):
    attributes = [x for node in _onnx_nodes(model.graph) for x in node.attributes]
    places = [
        p for x in attributes for p in _message_places(x) if p[1].name not in ("name", "type")
    ]
    _message_value(places or list(_message_places(model)), rng)


def _onnx_list(model, rng):
    """Sizes, axes and bounds are small tensors."""
    if lists := [x for x in model.graph.initializers if x.dtype == 7 and 0 < len(x.raw) <= 64]:
        tensor = rng.choice(lists)
        numbers = np.frombuffer(tensor.raw, np.int64).copy()
        numbers[rng.randrange(len(numbers))] = rng.choice(INT64S)
        tensor.raw = numbers.tobytes()


def _onnx_input(model, rng):
    _message_value(list(_message_places(rng.choice(model.graph.inputs or [model]))), rng)


def _onnx_wiring(model, rng):
    node, other = rng.choices(list(_onnx_nodes(model.graph)) or [model.graph.nodes.add()], k=2)
    if rng.random() < 0.6 or not (node.inputs and other.inputs):
        node.type = rng.choice(ONNX_SCHEMAS).name.encode()
        del node.attributes[: rng.choice([0, 99])]
    else:
        node.inputs[rng.randrange(len(node.inputs))] = rng.choice(other.inputs)


def onnx_graph(data, rng):
    model = message_class("Model", "onnx").FromString(data)
    ways = [_message_structure, _onnx_input, *[_onnx_wiring, _onnx_attribute, _onnx_list] * 2]
    rng.choice(ways)(model, rng)
    return model.SerializeToString()


def feeds(original, rng):
    """One feed gets an odd element, or one size becomes another in some or all of the feeds."""
    changed = dict(original)
    name = rng.choice(sorted(changed))
    x = changed[name] = changed[name].copy()
    if x.size and x.dtype.kind != "b" and (not x.ndim or rng.random() < 0.5):
        odd = FLOATS if x.dtype.kind == "f" else (*INT64S, *x.shape)
        with np.errstate(all="ignore"):
            x.flat[rng.randrange(x.size)] = np.array(rng.choice(odd)).astype(x.dtype)
    elif x.ndim:
        old, new = rng.choice(x.shape), rng.choice([0, 0, 1, 2, 3, 17])
        for other in changed if rng.random() < 0.5 else [name]:
            shape = list(changed[other].shape)
            if old in shape:
                shape[shape.index(old)] = new
                changed[other] = np.resize(changed[other], shape)
    return changed
