"""The default thread count follows affinity and the quotas of control groups."""

import os

import pytest

from outboard.runtime.threads import check_threads
from outboard.system import cpus

V1 = "4:memory:/other\n3:cpu,cpuacct:/docker/a\n0::/docker/a"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "50000\n"}


@pytest.mark.parametrize(
    ("groups", "system", "root", "files", "expected"),
    [
        ("0::/", "cgroup2", "/", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/", "cgroup2", "/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", "cgroup2", "/", {"cpu.max": "1000 100000\n"}, 1),
        ("0::/", "cgroup2", "/", {"cpu.max": "max 100000\n"}, 16),
        ("0::/", "cgroup2", "/", {"cpu.max": "6400000 100000\n"}, 16),
        ("0::/pod/a", "cgroup2", "/", {"pod/cpu.max": "4 1", "pod/a/cpu.max": "max 1"}, 4),
        ("0::/pod/a", "cgroup2", "/", {"pod/b/cpu.max": "4 1", "pod/a/cpu.max": "6 1"}, 6),
        (V1, "cgroup", "/", v1("docker/a", 250000), 5),
        (V1, "cgroup", "/docker/a", v1(".", 150000), 3),
        (V1, "cgroup", "/elsewhere", v1(".", 150000), 3),
        (V1, "cgroup", "/", v1("docker/a", -1) | v1("other", 1), 16),
        ("0::/", "cgroup2", "/", {"cpu.max": "1 0"}, 16),
        ("nonsense", "cgroup2", "/", {"cpu.max": "1 1"}, 16),
        (None, "cgroup2", "/", {}, 16),
    ],
)
def test_quotas(groups, system, root, files, expected, tmp_path, monkeypatch):
    for name, text in files.items():
        (path := tmp_path / "control groups" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    if groups:
        (tmp_path / "cgroup").write_text(groups + "\n")
    (tmp_path / "mountinfo").write_text(
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        f"30 22 0:26 {root} {tmp_path}/control\\040groups rw shared:4 - {system} none rw\n"
    )
    monkeypatch.setattr(cpus, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    assert check_threads(None) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert check_threads(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)
