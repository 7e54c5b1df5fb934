"""Rerun every comparison with a peer. It takes about an hour, on a machine that does nothing else.

Usage: python benchmarks/run_all.py [--peer-python PYTHON_WITH_PYVALHALLA]

docs/performance.md lists the peers. One that is not installed is named and left out.
"""

import subprocess
import sys
from pathlib import Path

from harness import check, command, measure, show

SCRIPTS = [
    ["extracts.py"],
    ["trips.py"],
    ["higher_order.py"],
    ["matching.py", *sys.argv[1:]],
    ["matsim_events.py"],
    ["generators.py", "cohort", "routes", "speed", "llm"],
    ["region.py"],
]

if __name__ == "__main__":
    check("seconds", show("waygraph --help", measure(command, "--help", repeats=9)).seconds, at_most=0.3)
    failed = []
    for script, *arguments in SCRIPTS:
        print(f"\n# {script}", flush=True)
        if subprocess.run(
            [sys.executable, Path(__file__).with_name(script), *arguments], check=False
        ).returncode:
            failed.append(script)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
