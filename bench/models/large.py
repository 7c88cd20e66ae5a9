"""Generate large, runnable, reproducible ONNX models: python -m bench.models.large KIND SIZE OUT

  weights MB   transformer-like stack of about MB * 10^6 bytes. A quarter of the matrices are
               exact duplicates and an eighth transposed duplicates, so 62.5% of the bytes are
               unique. Weights go to OUT.data from 2 GiB up, or with --external.
  nodes N      N nodes of exporter-like blocks with a dynamic batch; 4 nodes in 20 do real work
  unsorted N   the same nodes in reverse order
  chain N      one chain, N nodes deep
  fanout N     one value with N consumers
  outputs N    N outputs
  split N      a Split into N pieces
  folds N      N constants that only the runtime can fold
  scales N     N scales after one layer, all of which fold into its weight
  nested D     If nested D deep. The onnx package cannot parse 32 or more, and onnxruntime 1.26
               takes twice as long to load each extra level: keep D <= 16 to run the model.

Every model maps the float input `x` to the output `y`; `nested` also takes the bool `flag`.
Matrices are made and written one at a time; nodes are held only in serialized form.
"""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

Shape = Sequence[int | str]
INLINE_LIMIT = 2**31 - 2**20  # protobuf's limit, less room for the graph
MODEL_GRAPH, GRAPH_NODE, GRAPH_INITIALIZER, NODE_ATTRIBUTE, ATTRIBUTE_G, TENSOR_RAW = 7, 1, 5, 5, 6, 9


def prefix(number: int, length: int) -> bytes:
    """The tag and length that open a length-delimited protobuf field (number < 16)."""
    out = bytearray([number << 3 | 2])
    while length > 127:
        out.append(length & 127 | 128)
        length >>= 7
    return bytes([*out, length])


def field(number: int, payload: bytes) -> bytes:
    return prefix(number, len(payload)) + payload


def node(op: str, inputs: Sequence[str], output: str, **attributes: Any) -> bytes:
    proto = helper.make_node(op, inputs, [output], f"{output}/{op}", **attributes)
    return field(GRAPH_NODE, proto.SerializeToString())


def constant(output: str, value: Any) -> bytes:
    return node("Constant", [], output, value=numpy_helper.from_array(np.array(value, np.int64)))


def initializer(name: str, value: Any) -> bytes:
    proto = numpy_helper.from_array(np.asarray(value, np.float32), name)
    return field(GRAPH_INITIALIZER, proto.SerializeToString())


def signature(shape: Shape, flag: bool = False) -> bytes:
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in "xy")
    extra = [helper.make_tensor_value_info("flag", TensorProto.BOOL, [])] if flag else []
    return bytes(GraphProto(name="main", input=[x, *extra], output=[y]).SerializeToString())


def matrix(seed: int, width: int) -> np.ndarray:
    """A random square matrix that keeps the variance of what it multiplies."""
    values = np.random.default_rng(seed).random((width, width), np.float32)
    values -= 0.5
    values *= math.sqrt(12 / width)
    return values


def write(out: Path, graph: list[bytes], tail: Iterable[bytes] = (), tail_size: int = 0) -> None:
    opsets = [helper.make_opsetid("", 17)]
    header = ModelProto(ir_version=8, producer_name="large_models", opset_import=opsets)
    with out.open("wb") as file:
        file.write(header.SerializeToString() + prefix(MODEL_GRAPH, sum(map(len, graph)) + tail_size))
        file.writelines(graph)
        file.writelines(tail)


def transformer_layer(x: str, p: str) -> list[bytes]:
    """Attention and a gated MLP from `x` to `p`out, using the matrices `p`w0 to `p`w7."""
    return [
        node("LayerNormalization", [x, "gain"], p + "n1"),
        *(node("MatMul", [p + "n1", f"{p}w{i}"], p + name) for i, name in enumerate("qkv")),
        node("Transpose", [p + "k"], p + "kt", perm=[0, 2, 1]),
        node("MatMul", [p + "q", p + "kt"], p + "scores"),
        node("Mul", [p + "scores", "scale"], p + "scaled"),
        node("Softmax", [p + "scaled"], p + "probs"),
        node("MatMul", [p + "probs", p + "v"], p + "context"),
        node("MatMul", [p + "context", p + "w3"], p + "attention"),
        node("Add", [x, p + "attention"], p + "mid"),
        node("LayerNormalization", [p + "mid", "gain"], p + "n2"),
        node("MatMul", [p + "n2", p + "w4"], p + "gate"),
        node("Sigmoid", [p + "gate"], p + "open"),
        node("MatMul", [p + "n2", p + "w5"], p + "up"),
        node("Mul", [p + "open", p + "up"], p + "gated"),
        node("MatMul", [p + "gated", p + "w6"], p + "hidden"),
        node("Relu", [p + "hidden"], p + "active"),
        node("MatMul", [p + "active", p + "w7"], p + "down"),
        node("Add", [p + "mid", p + "down"], p + "out"),
    ]


def write_weights(megabytes: int, out: Path, external: bool) -> None:
    layers = math.ceil(math.sqrt(megabytes) / 3)
    width = 8 * round(math.sqrt(megabytes * 1e6 / (32 * layers)) / 8)
    size, count = 4 * width * width, 8 * layers
    graph, x = [], "x"
    for layer in range(layers):
        graph += transformer_layer(x, f"layer{layer}/")
        x = f"layer{layer}/out"
    graph += [node("LayerNormalization", [x, "gain"], "y"), signature(["batch", "sequence", width])]
    graph += [initializer("gain", np.ones(width)), initializer("scale", width**-0.5)]
    tensors = [
        TensorProto(name=f"layer{i // 8}/w{i % 8}", data_type=TensorProto.FLOAT, dims=[width, width])
        for i in range(count)
    ]

    def payload(i: int) -> bytes:
        """Slots 5 to 7 repeat slots 0 to 2 of the layer before; slot 7 is transposed."""
        values = matrix(i if i % 8 < 5 else (i - 13) % count, width)
        return (values.T if i % 8 == 7 else values).astype("<f4", copy=False).tobytes()

    if external or size * count >= INLINE_LIMIT:
        data = out.with_name(out.name + ".data")
        with data.open("wb") as file:
            file.writelines(map(payload, range(count)))
        for i, tensor in enumerate(tensors):
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in ("location", data.name), ("offset", i * size), ("length", size):
                tensor.external_data.add(key=key, value=str(value))
        write(out, graph + [field(GRAPH_INITIALIZER, t.SerializeToString()) for t in tensors])
    else:
        heads = [t.SerializeToString() + prefix(TENSOR_RAW, size) for t in tensors]
        heads = [prefix(GRAPH_INITIALIZER, len(head) + size) + head for head in heads]
        tail = (part for i, head in enumerate(heads) for part in (head, payload(i)))
        write(out, graph, tail, sum(map(len, heads)) + size * count)


def exporter_block(x: str, p: str) -> Iterator[bytes]:
    """Twenty nodes that compute `p`out = x + tanh(x @ w) * step."""
    yield node("Shape", [x], p + "shape")
    yield constant(p + "index", 0)
    yield node("Gather", [p + "shape", p + "index"], p + "batch", axis=0)
    yield constant(p + "axes", [0])
    yield node("Unsqueeze", [p + "batch", p + "axes"], p + "batch1")
    yield constant(p + "rest", [4, 4])
    yield node("Concat", [p + "batch1", p + "rest"], p + "target", axis=0)
    yield node("Reshape", [x, p + "target"], p + "heads")
    yield node("Transpose", [p + "heads"], p + "there", perm=[0, 2, 1])
    yield node("Transpose", [p + "there"], p + "back", perm=[0, 2, 1])
    yield node("Identity", [p + "back"], p + "same")
    yield node("Cast", [p + "same"], p + "cast", to=TensorProto.FLOAT)
    yield constant(p + "width", [16])
    yield node("Concat", [p + "batch1", p + "width"], p + "flat_target", axis=0)
    yield node("Reshape", [p + "cast", p + "flat_target"], p + "flat")
    yield node("MatMul", [p + "flat", p + "w"], p + "product")
    yield node("Tanh", [p + "product"], p + "active")
    yield node("Mul", [p + "active", "step"], p + "delta")
    yield node("Add", [x, p + "delta"], p + "sum")
    yield node("Identity", [p + "sum"], p + "out")


def exporter_graph(count: int, reverse: bool = False) -> list[bytes]:
    blocks = (count - 1) // 20
    nodes: list[bytes] = []
    rest, x = [signature(["batch", 16]), initializer("step", (blocks + 1) ** -0.5)], "x"
    for i in range(blocks):
        nodes += exporter_block(x, f"/block.{i}/")
        rest.append(initializer(f"/block.{i}/w", matrix(i, 16)))
        x = f"/block.{i}/out"
    for name in [*(f"/pad.{i}" for i in range(count - len(nodes) - 1)), "y"]:
        nodes.append(node("Identity", [x], name))
        x = name
    return (nodes[::-1] if reverse else nodes) + rest


def chain_graph(count: int) -> list[bytes]:
    """Sin and Asinh in turn: no pair cancels and no value overflows."""
    names = ["x", *(f"v{i}" for i in range(1, count)), "y"]
    nodes = [node(("Sin", "Asinh")[i % 2], [names[i]], names[i + 1]) for i in range(count)]
    return [*nodes, signature(["batch", 16])]


def fanout_graph(count: int) -> list[bytes]:
    """One removable Identity feeds `count` different Mul nodes, joined by one Mean."""
    return [
        node("Identity", ["x"], "hub"),
        *(node("Mul", ["hub", f"c{i}"], f"v{i}") for i in range(count)),
        node("Mean", [f"v{i}" for i in range(count)], "y"),
        *(initializer(f"c{i}", 0.5 + i / count) for i in range(count)),
        signature(["batch", 16]),
    ]


def outputs_graph(count: int) -> list[bytes]:
    outputs = [helper.make_tensor_value_info(f"y{i}", TensorProto.FLOAT, ["batch", 16]) for i in range(count - 1)]
    return [
        *(node("LeakyRelu", ["x"], f"y{i}", alpha=i / count) for i in range(count - 1)),
        node("Tanh", ["x"], "y"),
        signature(["batch", 16]),
        GraphProto(output=outputs).SerializeToString(),
    ]


def split_graph(count: int) -> list[bytes]:
    split = helper.make_node("Split", ["x"], [f"s{i}" for i in range(count)], axis=1)
    return [
        field(GRAPH_NODE, split.SerializeToString()),
        *(node("Tanh", [f"s{i}"], f"t{i}") for i in range(count)),
        node("Concat", [f"t{i}" for i in range(count)], "y", axis=1),
        signature(["batch", count]),
    ]


def folds_graph(count: int) -> list[bytes]:
    return [
        *(node("Sin", [f"w{i}"], f"c{i}") for i in range(count)),
        node("Max", ["x", *(f"c{i}" for i in range(count))], "y"),
        *(initializer(f"w{i}", i / count) for i in range(count)),
        signature(["batch", 16]),
    ]


def scales_graph(count: int) -> list[bytes]:
    weight = numpy_helper.from_array(np.eye(16, dtype=np.float32), "w")
    return [
        node("MatMul", ["x", "w"], "v0"),
        *(node("Mul", [f"v{i}", f"s{i}"], f"v{i + 1}") for i in range(count)),
        node("Tanh", [f"v{count}"], "y"),
        field(GRAPH_INITIALIZER, weight.SerializeToString()),
        *(initializer(f"s{i}", 1 + math.sin(i) / 1000) for i in range(count)),
        signature(["batch", 16]),
    ]


def nested_graph(depth: int) -> list[bytes]:
    """Built as bytes from the inside out, since protobuf refuses to copy deep messages."""

    def branch(name: str, body: bytes, result: str) -> bytes:
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, ["batch", 16])
        graph = body + GraphProto(name=result, output=[output]).SerializeToString()
        head = helper.make_attribute(name, GraphProto())
        head.ClearField("g")
        return field(NODE_ATTRIBUTE, head.SerializeToString() + field(ATTRIBUTE_G, graph))

    result = f"then{depth}"
    body = node("Relu", ["x"], result)
    for level in reversed(range(depth)):
        other = f"else{level}"
        branches = branch("then_branch", body, result) + branch("else_branch", node("Neg", ["x"], other), other)
        result = f"then{level}" if level else "y"
        head = NodeProto(op_type="If", name=f"if{level}", input=["flag"], output=[result])
        body = field(GRAPH_NODE, head.SerializeToString() + branches)
    return [body, signature(["batch", 16], flag=True)]


def main() -> None:
    graphs = {
        "nodes": exporter_graph,
        "unsorted": lambda count: exporter_graph(count, reverse=True),
        "chain": chain_graph,
        "fanout": fanout_graph,
        "outputs": outputs_graph,
        "split": split_graph,
        "folds": folds_graph,
        "scales": scales_graph,
        "nested": nested_graph,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["weights", *graphs])
    parser.add_argument("size", type=int)
    parser.add_argument("out", type=Path)
    parser.add_argument("--external", action="store_true", help="weights only: always write OUT.data")
    args = parser.parse_args()
    if args.size < 1:
        parser.error("size must be at least 1")
    if args.external and args.kind != "weights":
        parser.error("--external applies to weights only")
    if args.kind == "weights":
        write_weights(args.size, args.out, args.external)
    else:
        write(args.out, graphs[args.kind](args.size))


if __name__ == "__main__":
    main()
