"""Beside the peers: the exported architectures, trained models from the Hugging Face Hub, and generated large ones."""

from __future__ import annotations

import json
import subprocess
from dataclasses import asdict
from pathlib import Path

from bench.peers import tables
from bench.peers.contest import Contest, Result
from devtools.environment import ROOT

KEPT = ROOT / "build" / "bench"


def run(tool: Path, work: Path, runs: int) -> None:
    contest = Contest(tool, work, runs)
    print(f"{contest.versions()}\n")
    KEPT.mkdir(exist_ok=True)
    results: list[Result] = []
    for group in "exported", "trained", "generated":
        found = contest.run_group(group)
        print(f"{group}:\n\n{tables.totals(found)}", flush=True)
        results += found
        (KEPT / "results.json").write_text(json.dumps(list(map(asdict, results))))
    tables.write_csv(results, KEPT / "peers.csv")
    print(tables.speeds(results))
    print(tables.peers_wins(results))
    subprocess.run([contest.python, "-m", "bench.peers.chart", KEPT / "results.json", KEPT / "peers.svg"], check=True)
    print(f"The rows are in {KEPT / 'peers.csv'}, and the chart is {KEPT / 'peers.svg'}.")
