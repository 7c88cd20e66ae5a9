"""ONNX Runtime's own operators are inferred, converted and spelled out. Its CPU kernels are the reference."""

from dataclasses import dataclass, field, replace

import numpy as np
import onnx
import pytest
from onnx import helper
from support import oracle, tool
from support.tool import noise

B, S, PAST = 2, 3, 4
RANDOM = np.random.default_rng(0)


@dataclass
class Fed:
    """An input of the model, with names for its dynamic dims. Any other operand is a weight."""

    data: np.ndarray
    names: str = ""


@dataclass
class Case:
    op: str
    operands: list
    attributes: dict = field(default_factory=dict)
    outputs: str = "y"
    domain: str = "com.microsoft"
    converts: bool = True

    @property
    def feeds(self):
        return {f"x{slot}": each.data for slot, each in enumerate(self.operands) if isinstance(each, Fed)}

    def model(self, opset):
        inputs, weights = [], []
        for slot, each in enumerate(self.operands):
            if isinstance(each, Fed):
                names = each.names.ljust(each.data.ndim, "-")
                dims = [size if name == "-" else name for name, size in zip(names, each.data.shape)]
                inputs.append(
                    helper.make_tensor_value_info(f"x{slot}", helper.np_dtype_to_tensor_dtype(each.data.dtype), dims)
                )
            elif each is not None:
                weights.append(onnx.numpy_helper.from_array(each, f"x{slot}"))
        names = ["" if each is None else f"x{slot}" for slot, each in enumerate(self.operands)]
        node = helper.make_node(self.op, names, self.outputs.split(","), domain=self.domain, **self.attributes)
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(
            helper.make_graph([node], "g", inputs, outputs, weights), opset_imports=imports, ir_version=10
        )


def floats(*shape):
    return noise(*shape, seed=int(RANDOM.integers(1 << 30)))


def codes(*shape, dtype=np.uint8):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def ints(numbers, names="", dtype=np.int32):
    return Fed(np.array(numbers, dtype), names)


def tokens(width, length=S, name="S"):
    return Fed(floats(B, length, width), "B" + name)


def cache(heads, size, batch=B, length=PAST):
    return Fed(floats(batch, heads, length, size), "B-P")


def attention(mask=None, past=None, bias=None, **attributes):
    operands = [tokens(8), floats(8, 24), floats(24), mask, past, bias]
    return Case("Attention", operands, {"num_heads": 2, **attributes}, "y,present" if past else "y")


def multi_head(*operands, length=S, outputs="y", **attributes):
    heads = [tokens(8, length), tokens(8, 5, "K"), tokens(12, 5, "K")]
    return Case("MultiHeadAttention", [*heads, *operands], {"num_heads": 2, **attributes}, outputs)


def group_query(batch, length, past, ends, total, *operands, is_packed=False, **attributes):
    def fresh(width):
        return Fed(floats(batch, length, width), "BS")

    heads = [fresh(128), None, None] if is_packed else [fresh(64), fresh(32), fresh(32)]
    caches = [None, None] if past is None else [cache(2, 16, batch, past), cache(2, 16, batch, past)]
    operands = [*heads, *caches, ints(ends, "B"), ints(total), *operands]
    return Case("GroupQueryAttention", operands, {"num_heads": 4, "kv_num_heads": 2, **attributes}, "y,k,v")


def low_bit_product(depth, bits, zeros=None, bias=None):
    blocks = -(-depth // 16)
    operands = [tokens(depth), codes(6, blocks, 2 * bits), floats(6, blocks), zeros, None, bias]
    return Case("MatMulNBits", operands, {"K": depth, "N": 6, "bits": bits, "block_size": 16})


def low_bit_gather(bits, zeros=None):
    operands = [codes(5, 6 * bits), ints([[0, -1, 3], [4, 2, -5]], "BS", np.int64), floats(5, 3), zeros]
    return Case("GatherBlockQuantized", operands, {"bits": bits, "block_size": 16})


def quantized(op, *operands, **attributes):
    return Case(op, list(operands), attributes, converts=False)


TABLES = [floats(16, 8), floats(16, 8)]
IDS = ints([[1, 4, 2], [0, 3, 3]], "BS")
SCALE = np.array(0.02, np.float32)
CASES = {
    "Gelu": Case("Gelu", [tokens(8)]),
    "BiasGelu": Case("BiasGelu", [tokens(8), floats(8)]),
    "FastGelu": Case("FastGelu", [tokens(8), floats(8)]),
    "QuickGelu": Case("QuickGelu", [tokens(8)], {"alpha": 1.5}),
    "SkipLayerNormalization": Case(
        "SkipLayerNormalization", [tokens(8), tokens(8), floats(8), floats(8), floats(8)], {}, "y,,,sum"
    ),
    "SkipLayerNormalization with one skip": Case(
        "SkipLayerNormalization", [tokens(8), Fed(floats(S, 8), "S"), floats(8)]
    ),
    "SkipSimplifiedLayerNormalization": Case(
        "SkipSimplifiedLayerNormalization", [tokens(8), tokens(8), floats(8), floats(8)], {"epsilon": 0.1}, "y,,,sum"
    ),
    "SimplifiedLayerNormalization": Case(
        "SimplifiedLayerNormalization", [tokens(8), floats(8)], {"epsilon": 0.1}, domain=""
    ),
    "EmbedLayerNormalization": Case(
        "EmbedLayerNormalization",
        [
            IDS,
            ints([[0, 1, 1], [1, 0, 0]], "BS"),
            floats(5, 8),
            floats(9, 8),
            floats(2, 8),
            floats(8),
            floats(8),
            ints([[1, 1, 0], [1, 0, 0]], "BS"),
        ],
        outputs="y,lengths,sum",
    ),
    "EmbedLayerNormalization with positions": Case(
        "EmbedLayerNormalization",
        [IDS, None, floats(5, 8), floats(9, 8), None, floats(8), floats(8), None, ints([[5, 2, 8]], "-S")],
        outputs="y,lengths",
    ),
    "FusedConv": Case("FusedConv", [Fed(floats(B, 2, 5, 5), "B"), floats(3, 2, 3, 3)], {"activation": "Relu"}),
    "FusedGemm": Case(
        "FusedGemm",
        [Fed(floats(B, 4), "B"), floats(5, 4), floats(5)],
        {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.3},
    ),
    "FusedMatMul": Case("FusedMatMul", [tokens(4), tokens(4, 5, "K")], {"transB": 1, "alpha": 0.5}),
    "FusedMatMul over batches": Case(
        "FusedMatMul", [Fed(floats(4, 2, 3, 5)), floats(4, 2, 3, 6)], {"transA": 1, "transBatchA": 1, "transBatchB": 1}
    ),
    "Attention": attention(),
    "Attention with ends": attention(ints([2, 0], "B"), scale=0.3),
    "Attention with ends and starts": attention(ints([3, 2, 1, 0], "M")),
    "Attention with a padding mask": attention(ints([[1, 1, 0], [0, 1, 1]], "BS"), mask_filter_value=-2.0),
    "Attention with a full mask": attention(
        ints(RANDOM.integers(0, 2, (B, S, S)), "BSS"), bias=Fed(floats(1, 2, S, S), "--SS")
    ),
    "Attention with a past": attention(
        ints([[0, *[1] * 6]] * 2, "BT"), Fed(floats(2, B, 2, PAST, 4), "-B-P"), unidirectional=1
    ),
    "Attention with rows that are all padding": attention(
        ints([[0, 0, 1], [0, 1, 1]], "BS"), unidirectional=1, mask_filter_value=-np.inf
    ),
    "Attention with a wider value": Case(
        "Attention", [tokens(8), floats(8, 20), floats(20)], {"num_heads": 2, "qkv_hidden_sizes": [4, 4, 12]}
    ),
    "MultiHeadAttention": multi_head(floats(28)),
    "MultiHeadAttention with masks": multi_head(
        None, ints([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]], "BK"), Fed(floats(B, 1, S, 5), "B-SK")
    ),
    "MultiHeadAttention with lengths": multi_head(None, ints([2, 5], "B")),
    "MultiHeadAttention, causal": multi_head(unidirectional=1),
    "MultiHeadAttention, causal for one query": multi_head(length=1, unidirectional=1),
    "MultiHeadAttention with a past": Case(
        "MultiHeadAttention",
        [tokens(8), tokens(8), tokens(8), floats(24), None, None, cache(2, 4), cache(2, 4)],
        {"num_heads": 2, "unidirectional": 1},
        "y,k,v",
    ),
    "MultiHeadAttention on split keys": Case(
        "MultiHeadAttention", [tokens(8), cache(2, 4), cache(2, 4), floats(24)], {"num_heads": 2}
    ),
    "GroupQueryAttention on a prompt": group_query(2, 3, 0, [2, 2], 3, *TABLES, do_rotary=1),
    "GroupQueryAttention on a padded prompt": group_query(2, 4, 0, [3, 1], 4, *TABLES, do_rotary=1),
    "GroupQueryAttention without a past": group_query(2, 3, None, [2, 2], 3, scale=0.5),
    "GroupQueryAttention on a token": group_query(2, 1, 4, [4, 2], 5, *TABLES, do_rotary=1, rotary_interleaved=1),
    "GroupQueryAttention on a later chunk": group_query(1, 3, 4, [6], 7, *TABLES, do_rotary=1, is_packed=True),
    "GroupQueryAttention on a fixed cache": group_query(2, 1, 9, [4, 3], 5, softcap=1.5),
    "GroupQueryAttention with a window": group_query(1, 6, 0, [5], 6, local_window_size=2),
    # The runtime's float16 kernel fills the padded rows otherwise than its float32 kernel.
    "GroupQueryAttention with a window on padding": replace(
        group_query(2, 4, 0, [0, 3], 4, local_window_size=2), converts=False
    ),
    "GroupQueryAttention with sinks": group_query(1, 3, 0, [2], 3, None, None, None, None, floats(4)),
    "GroupQueryAttention, smoothed": group_query(1, 3, 0, [2], 3, smooth_softmax=1),
    "RotaryEmbedding": Case("RotaryEmbedding", [tokens(32), ints([[1, 4, 2], [0, 9, 3]], "BS", np.int64), *TABLES]),
    "RotaryEmbedding from an offset": Case(
        "RotaryEmbedding", [Fed(floats(B, 2, S, 16), "B-S"), ints([5], "", np.int64), *TABLES], {"interleaved": 1}
    ),
    "RotaryEmbedding of a part": Case(
        "RotaryEmbedding", [tokens(48), ints([2], "", np.int64), *TABLES], {"num_heads": 2, "rotary_embedding_dim": 16}
    ),
    "MatMulNBits": low_bit_product(32, 4, bias=floats(6)),
    "MatMulNBits with zero points": low_bit_product(40, 4, codes(6, 2)),
    "MatMulNBits with float zero points": low_bit_product(32, 4, floats(6, 2)),
    "MatMulNBits of 2 bits": low_bit_product(32, 2),
    "MatMulNBits of 8 bits": low_bit_product(32, 8, codes(6, 2)),
    "GatherBlockQuantized": low_bit_gather(4),
    "GatherBlockQuantized with zero points": low_bit_gather(4, codes(5, 2)),
    "GatherBlockQuantized of 8 bits": low_bit_gather(8, codes(5, 3)),
    "DynamicQuantizeMatMul": quantized(
        "DynamicQuantizeMatMul", tokens(8), codes(8, 5, dtype=np.int8) // 2, floats(5), None, floats(5)
    ),
    "MatMulIntegerToFloat": quantized(
        "MatMulIntegerToFloat", Fed(codes(B, 8), "B"), codes(8, 5), SCALE, floats(5), codes(), codes(5)
    ),
    "MatMulInteger16": quantized(
        "MatMulInteger16", Fed(codes(B, 4, dtype=np.int16) // 8, "B"), codes(4, 5, dtype=np.int16) // 8
    ),
}
# TensorRT takes these as they are.
QUANTIZERS = {
    "QuantizeLinear": quantized("QuantizeLinear", tokens(8), SCALE, codes()),
    "QuantizeLinear to 16 bits": quantized("QuantizeLinear", tokens(8), SCALE, codes(dtype=np.int16)),
    "DequantizeLinear": quantized(
        "DequantizeLinear", Fed(codes(B, 4, dtype=np.int8), "B"), floats(4), codes(4, dtype=np.int8), axis=1
    ),
}
OTHERS = {
    "QLinearAdd": quantized(
        "QLinearAdd", Fed(codes(B, 1, 4), "B"), SCALE, codes(), codes(3, 1), SCALE, codes(), SCALE, codes()
    ),
    "QLinearSigmoid": quantized("QLinearSigmoid", Fed(codes(B, 4), "B"), SCALE, codes(), SCALE, codes()),
    "QLinearConcat": quantized(
        "QLinearConcat", SCALE, codes(), Fed(codes(2, 4)), SCALE, codes(), codes(2, 3), SCALE, codes(), axis=1
    ),
    "QLinearGlobalAveragePool": quantized(
        "QLinearGlobalAveragePool", Fed(codes(B, 4, 4, 3), "B"), SCALE, codes(), SCALE, codes(), channels_last=1
    ),
    "QGemm": quantized("QGemm", Fed(codes(B, 4), "B"), SCALE, codes(), codes(5, 4), SCALE, codes(), transB=1),
}
ALL = CASES | QUANTIZERS | OTHERS


def error_of(result, case):
    assert result.status == 0, result.stderr
    return oracle.error(oracle.run(result.source, [case.feeds]), oracle.run(result.output, [case.feeds]))


def foreign_operators(model):
    return [node.op_type for node in model.graph.node if node.domain or not onnx.defs.has(node.op_type)]


@pytest.mark.parametrize("name", ALL)
def test_types_and_shapes_are_inferred(name, optimize):
    case = ALL[name]
    result = optimize(case.model(17), "--no-verify")
    sizes = {
        dim: size for each in case.operands if isinstance(each, Fed) for dim, size in zip(each.names, each.data.shape)
    }
    for declared, actual in zip(result.model.graph.output, oracle.run(result.source, [case.feeds])[0], strict=True):
        kind = declared.type.tensor_type
        assert (kind.elem_type, len(kind.shape.dim)) == (helper.np_dtype_to_tensor_dtype(actual.dtype), actual.ndim)
        assert [
            dim.dim_value or sizes.get(dim.dim_param, size) for dim, size in zip(kind.shape.dim, actual.shape)
        ] == list(actual.shape)
        assert actual.ndim < 2 or kind.shape.dim[-1].dim_value or kind.shape.dim[-1].dim_param


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize("name", CASES)
def test_they_are_spelled_out_for_a_target_that_lacks_them(name, opset, optimize):
    result = optimize(CASES[name].model(opset), "--target", "tensorrt", "--no-verify")
    assert error_of(result, CASES[name]) < 1e-5
    assert foreign_operators(result.model) == []
    onnx.checker.check_model(result.model, full_check=True)


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize("name", QUANTIZERS)
def test_quantizers_become_the_standard_ones(name, opset, optimize):
    result = optimize(QUANTIZERS[name].model(opset), "--target", "tensorrt:8.2", "--no-verify")
    assert error_of(result, QUANTIZERS[name]) == 0
    assert foreign_operators(result.model) == []


def test_low_bit_weights_stay_in_four_bits_where_the_opset_has_them(optimize):
    result = optimize(CASES["MatMulNBits"].model(21), "--target", "tensorrt", "--no-verify")
    assert onnx.TensorProto.INT4 in {weight.data_type for weight in result.model.graph.initializer}
    assert result.report["findings"] == []


def test_a_mode_without_an_expansion_stays_and_is_reported(optimize):
    result = optimize(attention(do_rotary=1).model(17), "--target", "tensorrt", "--no-verify")
    assert foreign_operators(result.model) == ["Attention"]
    assert [finding["code"] for finding in result.report["findings"]] == ["unsupported-operator"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.converts and case.op != "FusedConv"])
def test_they_go_to_fp16_and_back(name, optimize, tmp_path):
    case = CASES[name]
    narrow = optimize(case.model(17), "--precision", "fp16", "--no-verify")
    assert error_of(narrow, case) < 1e-2
    assert foreign_operators(narrow.model) == [case.op]
    assert narrow.report["precision"]["kept_fp32"] == []
    assert onnx.TensorProto.FLOAT not in {weight.data_type for weight in narrow.model.graph.initializer}

    wide = tool.optimize_file(narrow.output, tmp_path / "wide.onnx", "--precision", "fp32", "--no-verify")
    assert error_of(wide, case) < 1e-2
    assert wide.ops == {case.op: 1}


def test_a_node_that_does_not_fit_the_schema_is_merely_unknown(optimize, check):
    model = Case("BiasGelu", [tokens(8), floats(8), floats(8)], {"later": 1}).model(17)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["B", "S", 8]))
    assert check(model)["codes"] == []
    assert optimize(model, "--no-verify").ops == {"BiasGelu": 1}


def test_a_sum_of_halves_is_normalized_in_float32(optimize):
    large = Fed((40000 + 1000 * floats(B, S, 8)).astype(np.float16))
    case = Case("SkipLayerNormalization", [large, large, floats(8).astype(np.float16)])
    assert error_of(optimize(case.model(17), "--target", "tensorrt", "--no-verify"), case) < 2e-3


def test_a_turned_operand_beside_a_vector_is_left_to_the_runtime(optimize):
    case = Case("FusedMatMul", [Fed(floats(3, 3)), floats(3)], {"transA": 1})
    assert foreign_operators(optimize(case.model(17), "--target", "tensorrt", "--no-verify").model) == ["FusedMatMul"]
