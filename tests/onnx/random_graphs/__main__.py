"""Runs random graphs with -O0 on cpu, optimised on each backend, and in other runtimes.

Each graph on which they disagree is minimised, and printed unless a known fault of a peer explains
it. The exit code is 1 if one is printed.
"""

import argparse
import collections
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from zoo import tools

from random_graphs import checks
from random_graphs.generator import generate
from random_graphs.peer_faults import known_fault

UNEXPLAINED = "UNEXPLAINED"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/check random-graphs", description=__doc__)
    add = parser.add_argument
    add("--first", type=int, default=0, help="the first seed (default: 0)")
    add("--count", type=int, default=2000, help="how many seeds (default: 2000)")
    add("--seconds", type=float, default=float("inf"), help="stop after this long")
    add("--backends", nargs="*", help="default: all that this machine has")
    add(
        "--peers", nargs="*", choices=checks.PEERS, default=list(checks.PEERS), help="default: both"
    )
    add("--keep", type=Path, metavar="FOLDER", help="save the minimised graphs and their inputs")
    arguments = parser.parse_args()
    if arguments.backends is None:
        arguments.backends = tools.available_backends()
    return arguments


def keep(case, folder, seed):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(case.model, folder / f"{seed}.onnx")
    for index, feed in enumerate(case.feeds):
        np.savez(folder / f"{seed}.{index}.npz", **feed)


def verdict(seed, folder, arguments):
    """A known fault explains a difference only if no one else disagrees with mini-infer."""
    case = generate(seed)
    found = checks.differences(case, folder, arguments.backends, arguments.peers)
    if not found:
        return "all agree"
    who = next(iter(found))
    backends, peers = ([], [who]) if who in checks.PEERS else (arguments.backends, [])
    case = checks.minimised(case, lambda c: who in checks.differences(c, folder, backends, peers))
    if len(found) == 1 and (fault := known_fault(who, case.model)):
        return f"a fault of {who}: {fault}"

    found = checks.differences(case, folder, arguments.backends, arguments.peers)
    print(f"seed {seed}: {found}\n  {checks.describe(case)}", flush=True)
    if arguments.keep:
        keep(case, arguments.keep, seed)
    return UNEXPLAINED


def main():
    arguments = parse_arguments()
    end = time.monotonic() + arguments.seconds
    seeds = range(arguments.first, arguments.first + arguments.count)
    in_time = itertools.takewhile(lambda _: time.monotonic() < end, seeds)
    with tempfile.TemporaryDirectory() as scratch:
        tally = collections.Counter(verdict(seed, Path(scratch), arguments) for seed in in_time)
    for outcome, count in tally.most_common():
        print(f"{count:6}  {outcome}")
    sys.exit(1 if tally[UNEXPLAINED] else 0)


if __name__ == "__main__":
    main()
