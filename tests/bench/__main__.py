"""Runs benchmarks, and prints their figures as Markdown."""

import argparse
import sys

from tests.bench import BenchError, benchmarks, network, peers, report
from tests.bench.bench import Bench
from tests.bench.server import running_server


def parse_options():
    known = benchmarks.names()
    parser = argparse.ArgumentParser(
        prog="python -m tests.bench",
        description=__doc__,
        epilog=peers.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that a benchmark works")
    parser.add_argument("--runs", type=int, metavar="N", help="runs behind each median (default: 3, quick 1)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(known)}")
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")
    options.names = options.names or known
    options.runs = options.runs or (1 if options.quick else 3)
    return options


def main():
    options = parse_options()
    if peers.installed():
        network.confine()
    print(report.heading(options.runs, options.quick), flush=True)
    with running_server() as server:
        bench = Bench(server, options.runs, options.quick)
        for name in options.names:
            print(report.table(name, benchmarks.load(name).run(bench)), flush=True)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"error: {error}")
