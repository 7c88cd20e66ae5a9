"""The summaries as Markdown, and every row as CSV."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, fields
from pathlib import Path
from statistics import geometric_mean

from bench.peers.contest import FP16, INPUT, TOOLS, UNVERIFIED, VERIFIED, Result

# Each with its heading and format, and the factor by which a peer must lead for that to count as more than noise.
MEASURES = {
    "nodes": ("nodes", "{:,}", 1.0),
    "megabytes": ("MB", "{:,.1f}", 1.01),
    "cpu_seconds": ("CPU s", "{:.3g}", 1.1),
    "wall_seconds": ("wall s", "{:.3g}", 1.1),
    "peak_megabytes": ("peak MB", "{:,.0f}", 1.1),
    "load_seconds": ("load s", "{:.3g}", 1.25),
}
HEADINGS = [heading for heading, _, _ in MEASURES.values()]


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])


def cell(measure: str, value: float | None) -> str:
    return "" if value is None else MEASURES[measure][1].format(value)


def of_tool(results: Sequence[Result], name: str) -> list[Result]:
    return [result for result in results if result.tool == name]


def speed_of(results: Sequence[Result]) -> str:
    """The geometric means of the median and of the quartiles."""
    if any(result.speed is None for result in results):
        return ""
    means = (geometric_mean(getattr(each, name) for each in results) for name in ("speed", "low_speed", "high_speed"))
    return "{:.2f} ({:.2f} to {:.2f})".format(*means)


def speeds(results: Sequence[Result]) -> str:
    """Of each model's float32 results."""
    names = [INPUT, *(tool.name for tool in TOOLS if not tool.is_fp16 and tool != UNVERIFIED)]
    found = {(result.model, result.tool): speed_of([result]) for result in results}
    models = dict.fromkeys(result.model for result in results)
    return table(["", *names], ([model, *(found[model, name] for name in names)] for model in models))


def totals(results: Sequence[Result]) -> str:
    """Sums, but the highest peak. A figure that some model lacks is left out."""

    def total(own: list[Result], measure: str) -> str:
        values = [getattr(result, measure) for result in own]
        combine: Callable[[list[float]], float] = max if measure == "peak_megabytes" else sum
        return cell(measure, None if None in values else combine(values))

    rows = []
    for name in [INPUT, *(tool.name for tool in TOOLS)]:
        own = of_tool(results, name)
        right = f"{sum(result.verdict == 'right' for result in own)} of {len(own)}"
        rows.append([name, right, *(total(own, measure) for measure in MEASURES), speed_of(own)])
    return table(["", "right", *HEADINGS, "speed"], rows)


def leads(ours: Result, peers: list[Result], measures: Iterable[str]) -> list[str]:
    peers = [peer for peer in peers if peer.verdict == "right"]
    if ours.verdict != "right":
        return [f"right: {', '.join(peer.tool for peer in peers)}"] if peers else []
    found = []
    for measure in measures:
        heading, _, margin = MEASURES[measure]
        own = getattr(ours, measure)
        ahead = [
            f"{peer.tool} {cell(measure, getattr(peer, measure))}"
            for peer in peers
            if getattr(peer, measure) * margin < own
        ]
        found += [f"{heading} {cell(measure, own)}: {', '.join(ahead)}"] if ahead else []
    return found


def peers_wins(results: Sequence[Result]) -> str:
    """Our own figure, then those of the peers whose right result beats it."""
    costs = ["cpu_seconds", "wall_seconds", "peak_megabytes"]
    rows = []
    for ours, measures in (UNVERIFIED, list(MEASURES)), (VERIFIED, costs), (FP16, list(MEASURES)):
        names = [tool.name for tool in TOOLS if tool.is_peer and tool.is_fp16 == ours.is_fp16]
        for own in of_tool(results, ours.name):
            peers = [result for result in results if result.model == own.model and result.tool in names]
            if found := leads(own, peers, measures):
                rows.append([ours.name, own.model, "<br>".join(found)])
    return table(["", "model", "our figure, and the peers that beat it"], rows)


def write_csv(results: Sequence[Result], path: Path) -> None:
    def rounded(value: object) -> object:
        return f"{value:.5g}" if isinstance(value, float) else value

    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Result))
        writer.writerows(map(rounded, astuple(result)) for result in results)
