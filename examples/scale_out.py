"""Read many lines of digits with Ray Data, on this machine or on a cluster.

pip install 'outboard[ray]'
python examples/scale_out.py [--count 1000] [--workers 2] [--address auto]
"""

import argparse
import os
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import outboard
from handwriting import draw
from read_digits import MODEL, read


class Reader:
    """Ray makes one in each worker process, from the pickled model. None of them compiles."""

    def __init__(self, model: outboard.Model) -> None:
        self.model = model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        readings = [read(self.model, picture) for picture in batch["picture"]]
        return {"digits": batch["digits"], "reading": np.array(readings, object)}


def make_line(row: dict[str, Any]) -> dict[str, Any]:
    """Stands for your own data, such as what `ray.data.read_images` gives."""
    generator = np.random.default_rng(row["id"])
    digits = "".join(map(str, generator.integers(0, 10, generator.integers(1, 12))))
    return {"digits": digits, "picture": draw(digits, generator)}


def read_lines(model: outboard.Model, count: int, workers: int) -> list[dict[str, Any]]:
    import ray

    lines = ray.data.range(count).map(make_line)
    readings = lines.map_batches(
        Reader,
        fn_constructor_args=[model],
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=model.threads,
        batch_size=64,
    )
    return list(readings.iter_rows())


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """A Ray of our own, which listens on loopback and contacts no other host."""
    with tempfile.TemporaryDirectory() as home, ExitStack() as afterwards:
        afterwards.callback(os.environ.update, HOME=str(Path.home()))
        # Without this file Ray asks cloud metadata services where it is, even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(
            PYTHONUSERBASE=site.getuserbase(),
            HOME=home,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On any system, this means loopback only.
        )
        import ray  # It reads those on import.

        # Ray would ask a metadata service about any TPU that it found, too.
        ray.init("local", num_cpus=cpus, resources={"TPU": 0}, include_dashboard=False)
        afterwards.callback(ray.shutdown)
        yield


def cluster(address: str) -> Any:
    import ray

    return ray.init(address, runtime_env={"working_dir": str(Path(__file__).parent)})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--count", type=int, default=1000, help="how many lines to read")
    parser.add_argument("--workers", type=int, default=2, help="how many processes read them")
    parser.add_argument("--address", help="a running cluster; by default, a local Ray is started")
    arguments = parser.parse_args()
    if min(arguments.count, arguments.workers) < 1:
        parser.error("--count and --workers must be 1 or more")
    if not find_spec("ray"):
        sys.exit("error: this example needs Ray. Run pip install 'outboard[ray]'")

    model = outboard.compile(MODEL, threads=1)  # Ray provides the parallelism.
    # One CPU is left for the tasks that make the lines.
    with cluster(arguments.address) if arguments.address else local_ray(arguments.workers + 1):
        rows = read_lines(model, arguments.count, arguments.workers)
    right = sum(row["reading"] == row["digits"] for row in rows)
    print(f"{right} of {len(rows)} lines were read correctly.")


if __name__ == "__main__":
    main()
