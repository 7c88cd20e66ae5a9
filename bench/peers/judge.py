"""python -m bench.peers.judge ORIGINAL RESULT EXPECTED [--fp16]: prints, as JSON, what a user would get from RESULT.

EXPECTED keeps the original's outputs from one call to the next.
"""

from __future__ import annotations

import json
import pickle
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench.measure import limit_own_memory
from tests.support import oracle

TOLERANCE, FP16_TOLERANCE = 1e-3, 2e-2
SECONDS_OF_RUNS, WARM_UPS, FEWEST_RUNS = 1.0, 2, 7


def samples_for(original: Path) -> list[oracle.Feeds]:
    if real := sorted(original.parent.glob(f"{original.stem}.*.npz")):
        return [dict(np.load(path)) for path in real]
    spec = original.with_suffix(".json")
    case = json.loads(spec.read_text()) if spec.exists() else {"shapes": [{}]}
    return [oracle.make_feeds(oracle.load(original), case, shapes, seed=0) for shapes in case["shapes"]]


def deployed(original: Path, result: Path, feeds: oracle.Feeds) -> dict[str, float]:
    """The seconds to load at the default level, and the quartiles of the speed beside the original's, run in turn."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Threads that went on spinning would slow the model whose turn is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    started = time.perf_counter()
    theirs = onnxruntime.InferenceSession(result, options, providers=["CPUExecutionProvider"])
    load = time.perf_counter() - started
    ours = onnxruntime.InferenceSession(original, options, providers=["CPUExecutionProvider"])

    def seconds(session: onnxruntime.InferenceSession) -> float:
        started = time.perf_counter()
        session.run(None, feeds)
        return time.perf_counter() - started

    ratios: list[float] = []
    end = time.perf_counter() + SECONDS_OF_RUNS
    while len(ratios) < WARM_UPS + FEWEST_RUNS or time.perf_counter() < end:
        ratios.append(seconds(ours) / seconds(theirs) if len(ratios) % 2 else 1 / seconds(theirs) * seconds(ours))
    low, median, high = np.quantile(ratios[WARM_UPS:], [0.25, 0.5, 0.75])
    return {"load_seconds": load, "speed": median, "low_speed": low, "high_speed": high}


def judge(original: Path, result: Path, kept: Path, is_fp16: bool) -> dict[str, Any]:
    """The peers fail in ways of their own, and each is a result."""
    if not kept.exists():
        samples = samples_for(original)
        kept.write_bytes(pickle.dumps((samples, oracle.run(original, samples))))
    samples, expected = pickle.loads(kept.read_bytes())
    found: dict[str, Any] = {"verdict": "does not run"}
    try:
        found["nodes"] = oracle.op_counts(oracle.load(result)).total()
        # Forcing the rounding takes the whole model in one message.
        is_rounded = is_fp16 and not Path(f"{result}.data").exists()
        found["error"] = oracle.error(expected, oracle.run(result, samples, "rounded" if is_rounded else "onnxruntime"))
        if found["error"] > (FP16_TOLERANCE if is_fp16 else TOLERANCE):
            return found | {"verdict": "wrong"}
        found["verdict"] = "does not load"
        return found | deployed(original, result, samples[0]) | {"verdict": "right"}
    except Exception:
        return found


if __name__ == "__main__":
    limit_own_memory()
    print(json.dumps(judge(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), "--fp16" in sys.argv)))
