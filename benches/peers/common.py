"""Where the programs are, and how one is run."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache" / "ceteris-peers"))
DRIVER = HERE.parents[1] / "target" / "release" / "driver"
R_PEERS = {"grf", "grf_regression", "ranger"}


def run(*command: object) -> dict[str, float]:
    """Run a program and return the JSON object on its last line of output."""
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def driver(*arguments: object) -> dict[str, float]:
    return run(DRIVER, *arguments)


def peer(name: str, *arguments: object) -> dict[str, float]:
    if name in R_PEERS:
        return run(PEERS / "r" / "bin" / "Rscript", HERE / "peers.R", name, *arguments)
    return run(sys.executable, HERE / "peers.py", name, *arguments)
