"""How many CPUs this process may keep busy."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def usable_cpus() -> int:
    """Those of its affinity, but no more than its container's quota, rounded up."""
    affinity = getattr(os, "sched_getaffinity", None)
    counts = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    with contextlib.suppress(OSError, ValueError):
        counts += filter(None, map(_quota, _control_groups()))
    return min(counts)


def _lines(name: str) -> list[str]:
    return os.fsdecode((_PROCESS / name).read_bytes()).splitlines()


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)


def _control_groups() -> Iterator[Path]:
    """The folders of the process's groups, and of those above them, whose limits hold too."""
    groups = {}
    for line in _lines("cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines("mountinfo"):
        mount, _, system = line.partition(" - ")
        if group := groups.get(system.partition(" ")[0]):
            # A container sees only its own part of the tree, which starts at `root`.
            root, point = map(_unescaped, mount.split(" ")[3:5])
            inside = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
            yield from (Path(point, part) for part in (inside, *inside.parents))


def _quota(group: Path) -> int | None:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # Versions 2 and 1.
        # No limit is written as "max", or as -1.
        with contextlib.suppress(OSError, ValueError):
            allowed, period = map(int, " ".join((group / n).read_text() for n in names).split())
            if allowed > 0 and period > 0:
                return -(-allowed // period)
    return None
