"""Strict YAML: each mapping knows its file and lines, and no key may repeat."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml


class DefinitionError(Exception):
    pass


class Table(dict[str, Any]):
    def __init__(self, file: str = "", line: int = 0) -> None:
        super().__init__()
        self.file, self.line = file, line
        self.lines: dict[str, int] = {}

    def place(self, key: str = "") -> str:
        return f"{self.file}:{self.lines.get(key, self.line)}"

    def fault(self, message: str, key: str = "") -> DefinitionError:
        return DefinitionError(f"{self.place(key)}: {message}")

    def allow(self, keys: Iterable[str]) -> None:
        keys = sorted(keys)
        for key in self:
            if key not in keys:
                raise self.fault(f"unknown key {key!r}; choose from {', '.join(keys)}", key)

    def table(self, key: str) -> Table:
        found = self.get(key, Table(self.file, self.line))
        if not isinstance(found, Table):
            raise self.fault(f"{key!r} must be a mapping", key)
        return found

    def items_of(self, key: str, default: Iterable[Any] = ()) -> tuple[Any, ...]:
        if not isinstance(self.get(key, []), list):
            raise self.fault(f"{key!r} must be a list", key)
        return tuple(self.get(key, default))

    def text(self, key: str) -> str:
        if not isinstance(found := self.get(key, ""), str):
            raise self.fault(f"{key!r} must be text", key)
        return found.strip()

    def over(self, base: Table) -> Table:
        """These entries on top of `base`; nested mappings merge too."""
        merged = Table(self.file, self.line)
        merged.lines = self.lines
        merged.update(base)
        for key, value in self.items():
            both = isinstance(value, Table) and isinstance(base.get(key), Table)
            merged[key] = value.over(base[key]) if both else value
        return merged


def read_entries(path: Path) -> list[Table]:
    class Loader(yaml.SafeLoader):
        pass

    def construct(loader: Loader, node: yaml.MappingNode) -> Table:
        table = Table(path.name, node.start_mark.line + 1)
        for key_node, value_node in node.value:
            key = str(key_node.value)
            table.lines[key] = key_node.start_mark.line + 1
            if key in table:
                raise table.fault(f"duplicate key {key!r}", key)
            table[key] = loader.construct_object(value_node, deep=True)
        return table

    Loader.add_constructor(yaml.resolver.BaseResolver.DEFAULT_MAPPING_TAG, construct)
    try:
        entries = yaml.load(path.read_text(encoding="utf-8"), Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DefinitionError(f"{path.name}:{line}: {error.problem}") from None
    if not isinstance(entries, list) or not all(isinstance(entry, Table) for entry in entries):
        raise DefinitionError(f"{path.name}:1: the file must be a list of mappings")
    return entries
