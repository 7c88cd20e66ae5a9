"""What `--opset` is expected to refuse. It must convert everything else.

Each table gives the opset below which a model cannot go. A row goes when the tool learns to lower it.
"""

import re

import onnx
from onnx import TensorProto, helper

from support import oracle

# Operators that the tool cannot spell out.
OPERATORS = {
    10: "ConvInteger DequantizeLinear MatMulInteger Mod NonMaxSuppression QLinearConv QLinearMatMul QuantizeLinear "
    "Resize ReverseSequence StringNormalizer",
    11: "BitShift CumSum Det DynamicQuantizeLinear GatherElements GatherND Range Round ScatterElements ScatterND "
    "SequenceAt SequenceConstruct SequenceInsert SplitToSequence Unique",
    12: "Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    14: "Trilu",
    15: "Optional OptionalGetElement OptionalHasElement",
    16: "GridSample",
    17: "MelWeightMatrix SequenceMap",
    18: "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Col2Im",
    19: "DeformConv",
    20: "AffineGrid RegexFullMatch StringConcat StringSplit",
    24: "TensorScatter",
    26: "BitCast CumProd",
}

# Operators, and an attribute that is not at its default or has the given value.
ATTRIBUTES = [
    (10, "AveragePool MaxPool", "ceil_mode"),
    (10, "MaxPool", "dilations"),
    (11, "DepthToSpace", "mode"),
    (12, "ArgMax ArgMin", "select_last_index"),
    (14, "BatchNormalization", "training_mode"),
    (14, "Reshape", "allowzero"),
    (16, "ScatterElements ScatterND", "reduction"),
    (18, "ScatterElements ScatterND", "reduction=max reduction=min"),
    (18, "LpPool", "dilations"),
    (18, "Resize", "antialias axes"),
    (19, "AveragePool", "dilations"),
    (19, "Pad", "mode=wrap"),
    (19, "Resize", "coordinate_transformation_mode=half_pixel_symmetric"),
    (21, "DequantizeLinear QuantizeLinear", "block_size"),
]

# Operators, and the type of an input or output.
TYPES = [
    (11, "Equal", "float uint32 uint64"),
    (12, "Max Min Pow", "int32 int64 uint32 uint64"),
    (12, "MaxPool", "uint8"),
    (13, "If Loop", "sequence"),
    (14, "Add Div Mul Sub", "int8 int16 uint8 uint16"),
    (14, "Identity", "sequence"),
    (16, "Identity", "optional"),
    (19, "Equal", "string"),
    (20, "IsInf", "float16"),
    (21, "DequantizeLinear QuantizeLinear", "int16 uint16"),
    (21, "QLinearMatMul", "float16"),
]

# Operators, and the position of an input that is not constant, where earlier opsets have an attribute or nothing.
COMPUTED_INPUTS = [
    (10, "Slice TopK", 1),
    (11, "Pad", 1),
    (12, "Dropout", 2),
    (13, "ReduceSum Split Squeeze Unsqueeze", 1),
    (18, "Pad", 3),
    (18, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare", 1),
]


# ONNX's operator tests whose obstacle lies in their sizes, or inside an operator that the tool spells out.
OPERATOR_TESTS = [
    (10, "loop11|center_crop_pad_.*|rotary_embedding_.*interleaved.*"),  # Slice with computed ends, or with steps
    (11, "(blackman|hamming|hann)window.*"),  # Range
    (13, "(de)?quantizelinear_axis"),  # a scale for each channel
    (15, "if_opt"),  # an Optional of constants
    (18, "affine_grid_2d.*_expanded"),  # an uneven Split in a branch that is not taken
    (18, "center_crop_pad_.*_axes_.*"),  # Pad with axes
    (18, "optional_get_element_(sequence|tensor)|optional_has_element_empty_no_input_(optional|tensor)_input"),
    (20, "gridsample_volumetric_.*"),
    (22, "averagepool_2d_ceil_last_window_starts_on_pad|maxpool_2d_ceil_output_size_reduce_by_one"),
]


def opset_of(model):
    return next((entry.version for entry in model.opset_import if entry.domain == ""), 0)


def type_name(kind):
    if kind.HasField("tensor_type"):
        return TensorProto.DataType.Name(kind.tensor_type.elem_type).lower()
    return (kind.WhichOneof("value") or "").removesuffix("_type")


def inferred_types(model):
    graphs = oracle.graphs(onnx.shape_inference.infer_shapes(model).graph)
    return {value.name: value.type for graph in graphs for value in (*graph.input, *graph.value_info, *graph.output)}


def may_split_unevenly(node, types):
    """Whether it is a Split by `num_outputs` of a dim whose size ONNX cannot infer."""
    given = {attribute.name: attribute.i for attribute in node.attribute}
    if "num_outputs" not in given:
        return False
    dims = types.get(node.input[0], onnx.TypeProto()).tensor_type.shape.dim
    return not dims or not dims[given.get("axis", 0)].HasField("dim_value")


def attribute_words(node, opset):
    schema = onnx.defs.get_schema(node.op_type, opset)
    for attribute in node.attribute:
        default = schema.attributes[attribute.name].default_value
        if not default.type or helper.get_attribute_value(attribute) != helper.get_attribute_value(default):
            yield from (attribute.name, f"{attribute.name}={attribute.s.decode()}")


def unfoldable_nodes(graph, varying, are_shapes_fixed):
    """The nodes that depend on the values in `varying`, which gains their outputs."""
    for node in graph.node:
        bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        for body in bodies:
            varying.update(value.name for value in body.input)
            yield from unfoldable_nodes(body, varying, are_shapes_fixed)
        if bodies or (varying & set(node.input) and not (are_shapes_fixed and node.op_type in ("Shape", "Size"))):
            varying.update(node.output)
            yield node


def oldest_opset(model):
    types, inputs = inferred_types(model), oracle.required_inputs(model)
    are_shapes_fixed = all(dim.HasField("dim_value") for value in inputs for dim in value.type.tensor_type.shape.dim)
    # An empty list of axes is as good as a constant.
    varying = {value.name for value in inputs if value.type != helper.make_tensor_type_proto(TensorProto.INT64, [0])}
    needed = [0]
    for node in unfoldable_nodes(model.graph, varying, are_shapes_fixed):
        if node.domain:
            continue
        attributes = set(attribute_words(node, opset_of(model)))
        kinds = {type_name(types[name]) for name in (*node.input, *node.output) if name in types}
        rows = [
            *OPERATORS.items(),
            *((opset, ops) for opset, ops, words in ATTRIBUTES if attributes & set(words.split())),
            *((opset, ops) for opset, ops, words in TYPES if kinds & set(words.split())),
            *((opset, ops) for opset, ops, slot in COMPUTED_INPUTS if varying & set(node.input[slot : slot + 1])),
            *([(18, "Split")] if not are_shapes_fixed and may_split_unevenly(node, types) else []),
        ]
        needed += [opset for opset, ops in rows if node.op_type in ops.split()]
    return max(needed)


def is_refused(model, opset, operator_test=""):
    # At opset 9, which has no IsInf, it is spelled out for any type.
    if (operator_test, opset) == ("test_isinf_float16", 9):
        return False
    if opset >= opset_of(model):
        # The only operator in these tests without a later form.
        return opset_of(model) < 9 <= opset and "Scan" in oracle.op_counts(model)
    named = (needed for needed, pattern in OPERATOR_TESTS if re.fullmatch(f"test_({pattern})", operator_test))
    return opset < max([oldest_opset(model), *named])


def assert_refusal(result):
    assert result.status == 2, f"a refusal is listed in opset_refusals.py, but the status is {result.status}"
    assert (result.report["output"], result.output.exists()) == (None, False)
