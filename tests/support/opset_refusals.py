"""What `--opset` is expected to refuse. It must convert everything else.

Each row gives the opset below which a model cannot go, and why. A row goes when the tool learns to lower it.
"""

import re

from support import oracle

# Operators that the tool cannot spell out.
OPERATORS = [
    (10, "ConvInteger QLinearConv", "a float Conv would round its sums"),
    (10, "NonMaxSuppression", "the size of its result depends on the data"),
    (11, "Det Unique", "it takes a loop over the data"),
    (11, "SequenceAt SequenceConstruct SequenceInsert SplitToSequence", "there are no sequences"),
    (17, "MelWeightMatrix SequenceMap", "it takes a loop over computed sizes"),
    (18, "Col2Im", "it adds overlapping blocks of computed sizes"),
    (19, "DeformConv", "it is not spelled out"),
    (10, "StringNormalizer", "there are no operators on strings"),
    (20, "RegexFullMatch StringConcat StringSplit", "there are no operators on strings"),
    (26, "BitCast", "no earlier operator sees the bits of a float"),
]

# ONNX's operator tests whose obstacle lies in a type, a mode or a size.
OPERATOR_TESTS = [
    (10, "mod_.*float.*", "a quotient of floats is rounded, so it gives no exact remainder"),
    (11, "affine_grid_2d.*", "a Slice has an input of unknown rank"),
    (11, "affine_grid_3d_align_corners.*", "the branches of an If must give the same shape"),
    (11, "resize_.*nearest.*|resize_tf_crop.*", "which pixel is nearest depends on a runtime's arithmetic"),
    (11, "top_k_same_values.*", "TopK takes only floats"),
    (12, "pow_types_int64_int64", "a double does not hold every power"),
    (12, "training_dropout.*", "Dropout has no training mode"),
    (13, "if_seq|loop13_seq|sequence_map_.*_expanded", "If and Loop take no sequences"),
    (14, "identity_sequence", "Identity takes no sequence"),
    (16, "identity_opt|if_opt", "Identity and If take no optional"),
    (18, "bitwise_(and|or|xor)_ui64.*", "no wider type holds its bits"),
    (18, "resize_.*(antialias|not_larger|not_smaller)", "its filter or its sizes are not spelled out"),
    (19, "equal_string.*", "there are no operators on strings"),
    (28, "bitshift_(left|right)_int64.*", "no wider type holds its bits"),
]


def opset_of(model):
    return next((entry.version for entry in model.opset_import if entry.domain == ""), 0)


def is_refused(model, opset, operator_test=""):
    operators = oracle.op_counts(model).keys()
    if opset >= opset_of(model):
        # The only operator in these tests without a later form.
        return opset_of(model) < 9 <= opset and "Scan" in operators
    needed = [since for since, names, _ in OPERATORS if operators & set(names.split())]
    needed += [since for since, pattern, _ in OPERATOR_TESTS if re.fullmatch(f"test_({pattern})", operator_test)]
    return opset < max(needed, default=0)


def assert_refusal(result):
    assert result.status == 2, f"a refusal is listed in opset_refusals.py, but the status is {result.status}"
    assert re.search(r"^  the \w+ node .*: \w", result.stderr, re.M), "it names no node and no reason"
    assert (result.report["output"], result.output.exists()) == (None, False)
