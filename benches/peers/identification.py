"""Time identification beside y0 on the same random graphs.

Run from the project's root, after `cargo build --release --bin identification_speed`.
"""

import argparse
import json
import random
import subprocess
import time
from typing import NamedTuple

from y0.algorithm.identify import identify_outcomes
from y0.dsl import Variable
from y0.graph import NxMixedGraph

NODES, CONFOUNDERS = 200, 50


class Problem(NamedTuple):
    arrows: list[tuple[str, str]]
    confounders: list[tuple[str, str]]
    treatment: str
    outcome: str


def random_problem(rng: random.Random) -> Problem:
    """The effect on the last variable of one of its ancestors."""
    names = [f"V{i}" for i in range(NODES)]
    arrows = [(parent, name) for i, name in enumerate(names) for parent in rng.sample(names[:i], min(i, 2))]
    confounders = [(a, b) for a, b in (rng.sample(names, 2) for _ in range(CONFOUNDERS))]
    ancestors = {names[-1]}
    for parent, child in reversed(arrows):
        if child in ancestors:
            ancestors.add(parent)
    return Problem(arrows, confounders, rng.choice(sorted(ancestors - {names[-1]})), names[-1])


def as_line(problem: Problem) -> str:
    edges = [f"{a} -> {b}" for a, b in problem.arrows] + [f"{a} <-> {b}" for a, b in problem.confounders]
    return f"P({problem.outcome} | do({problem.treatment}))\t{'; '.join(edges)}\n"


def time_y0(problem: Problem) -> tuple[bool, float]:
    graph = NxMixedGraph.from_str_edges(directed=problem.arrows, undirected=problem.confounders)
    start = time.process_time()
    estimand = identify_outcomes(graph, Variable(problem.treatment), Variable(problem.outcome))
    return estimand is not None, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=20)
    parser.add_argument("--program", default="target/release/identification_speed")
    arguments = parser.parse_args()
    problems = [random_problem(random.Random(seed)) for seed in range(arguments.graphs)]

    lines = "".join(map(as_line, problems))
    output = subprocess.run([arguments.program], input=lines, stdout=subprocess.PIPE, text=True, check=True)
    ours = [json.loads(line) for line in output.stdout.splitlines()]
    verdicts, seconds = zip(*map(time_y0, problems), strict=True)

    agreed = sum(answer["identified"] == verdict for answer, verdict in zip(ours, verdicts, strict=True))
    own, peer = sum(answer["seconds"] for answer in ours) / len(ours), sum(seconds) / len(ours)
    print(f"{sum(verdicts)} of {len(ours)} identified by y0; the verdicts agree on {agreed}")
    print(f"ceteris {own * 1e3:.3f} ms, y0 {peer * 1e3:.0f} ms a graph: {peer / own:.0f} times faster")


if __name__ == "__main__":
    main()
