"""However a model is damaged, it either runs or is refused with an OutboardError."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import outboard
from outboard.formats.protos import message_class
from recordings import unpack

DIGITS = Path(__file__).parents[2] / "examples" / "digits"
NAMES = ("field.loop_zero_rank", "field.fake_quantized_conv", "field.gru_two_layers")
CASES = [f"{name}.{kind}" for name in NAMES for kind in ("legacy", "pir")]
TRIALS = 150
ODD_NUMBERS = (0, 1, -1, 2, 7, -100, 2**31 - 1)
ODD_VALUES = (*ODD_NUMBERS, 2**70, 0.5, float("nan"), "", "x", None, True, [], [[]], {})


def damage_bytes(data, rng):
    start = rng.randrange(min(len(data), rng.choice([40, len(data)])))
    end = rng.choice([start, start + 1, start + 1, start + 9, len(data)])
    return data[:start] + rng.randbytes(rng.choice([0, 1, 1])) + data[end:]


def json_places(item):
    if isinstance(item, dict | list):
        for key in item if isinstance(item, dict) else range(len(item)):
            if key != "OA":
                yield item, key
                yield from json_places(item[key])


def damage_json(data, rng):
    document = json.loads(data)
    places = list(json_places(document))
    (holder, key), (other, other_key) = rng.sample(places, 2)
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice([*ODD_VALUES, json.loads(json.dumps(other[other_key]))])
    return json.dumps(document).encode()


def message_places(message):
    for field, value in message.ListFields():
        yield message, field.name
        if field.message_type:
            for inner in value if hasattr(value, "add") else [value]:
                yield from message_places(inner)


def damage_message(data, rng):
    program = message_class("Program").FromString(data)
    message, name = rng.choice(list(message_places(program)))
    value = getattr(message, name)
    if type(value) in (int, float):
        setattr(message, name, rng.choice(ODD_NUMBERS))
    elif hasattr(value, "append") and isinstance(value[0], int) and rng.random() < 0.7:
        value[rng.randrange(len(value))] = type(value[0])(rng.choice(ODD_NUMBERS[:-1]))
    else:
        message.ClearField(name)
    return program.SerializeToString()


def count_refusals(folder, file, damage, feeds, trials=TRIALS):
    original, refusals = file.read_bytes(), 0
    for seed in range(trials):
        file.unlink()  # An earlier trial may still have the old file mapped.
        file.write_bytes(damage(original, random.Random(seed)))
        try:
            program = outboard.load(folder)
            if feeds:
                outboard.interpret(program, feeds)
        except outboard.OutboardError:
            refusals += 1
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
    file.unlink()
    file.write_bytes(original)
    return refusals


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("inference.json", damage_bytes),
        ("inference.json", damage_json),
        ("inference.pdiparams", damage_bytes),
    ],
)
def test_a_damaged_network(tmp_path, name, damage):
    folder = shutil.copytree(DIGITS, tmp_path / "digits")
    feeds = {"picture": np.ones((1, 1, 14, 6), np.float32)}
    assert count_refusals(folder, folder / name, damage, feeds) > 0


@pytest.mark.parametrize("case", CASES)
def test_a_damaged_recording(tmp_path, case):
    folder = unpack(case, tmp_path) / "model"
    is_pir = case.endswith(".pir")
    (file,) = folder.glob("*.json" if is_pir else "*.pdmodel")
    # A damaged loop may never end, so these are only loaded.
    assert count_refusals(folder, file, damage_json if is_pir else damage_message, None) > 0
    assert count_refusals(folder, file, damage_bytes, None, trials=50) > 0
