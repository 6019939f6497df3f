"""The listings in docs/architecture.md are what `outboard inspect` prints."""

import re
import runpy
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()


def test_the_listings_are_real(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("write.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    runpy.run_path("write.py")
    listings = re.findall(r"\*\*`(\w+)`\.\*\*.*?```text\n(.*?)```", PAGE, re.DOTALL)
    assert len(listings) == 5
    for stage, shown in listings:
        printed = cli("inspect", "conv", "--target", "avx2", "--threads", 2, "--stage", stage)
        for line, real in zip(shown.splitlines(), printed.splitlines(), strict=True):
            assert real.startswith(line.removesuffix("…"))
