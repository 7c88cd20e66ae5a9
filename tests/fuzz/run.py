"""Runs libFuzzer on each target. A fault leaves its input in build/sanitize/fuzz/TARGET/: mend it, and move the input to
tests/fuzz/inputs/TARGET/, where the unit tests replay it."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
sys.path.insert(0, str(Path(__file__).parent.parent.parent))

from seeds import SEEDS
from support import tool

LONGEST_INPUT = 16384


def fuzz(target):
    folder = tool.BUILD / "fuzz" / target
    corpus = folder / "corpus"
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for index, seed in enumerate(SEEDS[target]()):
            if len(seed) <= LONGEST_INPUT:
                (corpus / f"seed-{index}").write_bytes(seed)
    command = [
        tool.BUILD / "bin" / "onnxsmith_fuzz",
        corpus,
        f"-max_total_time={arguments.seconds}",
        f"-max_len={LONGEST_INPUT}",
        f"-artifact_prefix={folder}/",
        *["-timeout=20", "-rss_limit_mb=4096", "-print_funcs=0", "-len_control=0"],
    ]
    with (folder / "log").open("w") as log:
        status = subprocess.run(command, env=os.environ | {"ONNXSMITH_FUZZ_TARGET": target}, stderr=log).returncode
    last_line = (folder / "log").read_text(errors="replace").splitlines()[-1]
    print(f"{target}: {f'a fault; see {log.name}' if status else last_line}", flush=True)
    return status


parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(SEEDS)} (default: all)")
parser.add_argument("--seconds", type=int, default=600, help="for each target (default: 600)")
arguments = parser.parse_args()
if unknown := set(arguments.targets) - set(SEEDS):
    parser.error(f"no such target: {', '.join(sorted(unknown))}")
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    sys.exit(any(list(pool.map(fuzz, arguments.targets or SEEDS))))
