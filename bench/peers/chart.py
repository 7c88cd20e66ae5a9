"""python -m bench.peers.chart RESULTS.json OUT.svg: the wall time of each tool on each model."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

from bench.peers.contest import TOOLS, UNVERIFIED, VERIFIED, Result

results = [Result(**fields) for fields in json.loads(Path(sys.argv[1]).read_text())]
models = list(dict.fromkeys(result.model for result in results))
plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "onnxsmith", "font.family": "sans-serif"}
figure, axes = plt.subplots(figsize=(8.5, 1.3 + 0.27 * len(models)), layout="constrained")
styles = [("o", "#0b5cad"), ("o", "#7db7ee"), ("s", "#d1495b"), ("^", "#e59500"), ("v", "#8e6bbf"), ("D", "#5c6670")]
for tool, (marker, colour) in zip(
    (tool for tool in TOOLS if tool in (UNVERIFIED, VERIFIED) or (tool.is_peer and not tool.is_fp16)), styles
):
    own = [result for result in results if result.tool == tool.name and result.verdict == "right"]
    seconds, rows = [result.wall_seconds for result in own], [models.index(result.model) for result in own]
    if own:
        axes.scatter(seconds, rows, marker=marker, color=colour, label=tool.name, zorder=2)
axes.set(xscale="log", xlabel="wall seconds to a right result; no mark where there was none")
axes.set_yticks(range(len(models)), models)
axes.xaxis.set_major_formatter("{x:g}")
axes.invert_yaxis()
axes.grid(color="#e3e6e9")
axes.spines[:].set_visible(False)
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig(sys.argv[2], metadata={"Date": None})
