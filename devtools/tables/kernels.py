"""Kernels, and their form in src/targets/tables/."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "src" / "targets" / "tables"
DOMAINS = ("", "ai.onnx.ml", "com.microsoft")

# The types of each constraint, in the order of the constraints' names. It stands for all their combinations.
Product = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Kernel:
    domain: str
    operator: str
    first: int
    # None for an open range, which the runtime matches only with a schema of exactly its first version.
    last: int | None
    types: Mapping[str, Iterable[str]]


def tensor_types(spellings: Iterable[str]) -> list[str]:
    """The element types of `tensor(float)` and the like. The tables say nothing of containers."""
    return [match[1] for spelling in spellings if (match := re.fullmatch(r"tensor\((\w+)\)", spelling))]


def as_products(combinations: set[tuple[str, ...]]) -> list[Product]:
    """Few products that hold exactly these combinations: one, if the constraints are independent."""
    axes = list(range(len(next(iter(combinations)))))

    def joined(order: list[int]) -> list[Product]:
        products: list[Product] = [tuple((name,) for name in combination) for combination in sorted(combinations)]
        for axis in order:
            groups: dict[tuple[Product, Product], list[str]] = defaultdict(list)
            for product in products:
                groups[product[:axis], product[axis + 1 :]] += product[axis]
            products = [(*before, tuple(sorted(names)), *after) for (before, after), names in groups.items()]
        return products

    return min((joined(axes[start:] + axes[:start]) for start in axes or [0]), key=len)


def rows_of(kernels: Iterable[Kernel]) -> list[tuple[str, int, int, str]]:
    accepted: dict[tuple[str, int, tuple[str, ...]], set[tuple[str, ...]]] = defaultdict(set)
    for kernel in kernels:
        if kernel.domain not in DOMAINS:
            continue
        operator = ".".join(filter(None, [kernel.domain, kernel.operator]))
        types = {key: names for key, names in sorted(kernel.types.items()) if names}
        for version in range(kernel.first, (kernel.last or kernel.first) + 1):
            accepted[operator, version, tuple(types)].update(itertools.product(*types.values()))

    # The first version of each row, by its operator, last version and constraints.
    firsts: dict[tuple[str, int, str], int] = {}
    for (operator, version, keys), combinations in sorted(accepted.items()):
        for product in as_products(combinations):
            text = " ".join(f"{key}={','.join(names)}" for key, names in zip(keys, product))
            firsts[operator, version, text] = firsts.pop((operator, version - 1, text), version)
    return sorted((operator, first, last, text) for (operator, last, text), first in firsts.items())


def write(target: str, source: str, kernels: Iterable[Kernel]) -> None:
    lines = ["\t".join(map(str, row)).rstrip() for row in rows_of(kernels)]
    if not lines:
        raise SystemExit(f"error: found no kernel for {target} in {source}")
    (FOLDER / f"{target}.tsv").write_text("\n".join([f"# {source}", *lines, ""]), encoding="utf-8")
