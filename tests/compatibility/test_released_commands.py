"""The released commands, flags, targets, exit statuses and rule names."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import tool
from support.tool import noise, parse

HERE = Path(__file__).parent
(RUNTIME,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
NET = "g (float[N,32] x, float spare) => (float[N,32] y) { p = MatMul(x, w) i = Identity(p) y = Softsign(i) }"
MODELS = {
    "m": parse(NET, w=noise(32, 32)),
    "other": parse(NET, w=noise(32, 32, seed=1)),
    "baked": parse("g (float[1,2] x, float[2] w) => (float[1,2] y) { y = Add(x, w) }", w=noise(2)),
    "filled": parse(
        "g (float[999] x) => (float[999] y) <int64 a = {0}, int64 b = {999}, int64 c = {1}> { r = Range(a, b, c) y = Gather(x, r) }"
    ),
    "scaled": parse(
        "g (float[99] x) => (float[99] y) <float a = {0.3}, float b = {0.7}> { t = Mul(x, a) y = Mul(t, b) }"
    ),
    "custom": parse("g (float[3] x) => (float[3] y) { y = acme.Op(x) }", imports=', "acme" : 1'),
    "unsorted": parse("g (float[3] x) => (float[3] y) { y = Relu(t) t = Neg(x) }"),
}


class Call:
    """A run of the tool among small models, and what it left."""

    def __init__(self, folder, line):
        self.folder = folder
        self.done = tool.run(*(word.format(here=HERE, runtime=RUNTIME) for word in line.split()), cwd=folder)
        self.status, self.text = self.done.returncode, self.done.stdout

    @property
    def json(self):
        report = json.loads(self.text)
        return report["models"][0] if "models" in report else report

    @property
    def model(self):
        return onnx.load(self.folder / self.json["output"])

    @property
    def rules(self):
        return {change["rule"] for change in self.json["changes"]}

    @property
    def verdict(self):
        return self.json["verification"]

    def names(self, side):
        return [value.name for value in getattr(self.model.graph, side)]

    def batch(self):
        dim = self.model.graph.input[0].type.tensor_type.shape.dim[0]
        return dim.dim_param or dim.dim_value

    def wrote(self, name):
        return (self.folder / name).is_file()


@pytest.fixture
def call(tmp_path):
    for name, model in MODELS.items():
        onnx.save(model, tmp_path / f"{name}.onnx")
    (tmp_path / "junk.onnx").write_text("not a model")
    np.savez(tmp_path / "real.npz", x=noise(13, 32))
    return lambda line: Call(tmp_path, line)


# Each flag stands just before a model, which it would swallow if it took one value more, and the value of one that
# took none would pass for a model.
# fmt: off
OPTIMIZE_FLAGS = {
    "m.onnx": lambda c: c.wrote("m.opt.onnx") and "remove-identity" in c.rules and c.verdict["status"] == "verified" and c.verdict["tolerance"] == 1e-3,
    "-o out.onnx m.onnx": lambda c: c.wrote("out.onnx"),
    "--output out.onnxtxt m.onnx": lambda c: "MatMul" in (c.folder / "out.onnxtxt").read_text(),
    "--in-place m.onnx": lambda c: c.json["output"] == "m.onnx",
    "--dry-run m.onnx": lambda c: not c.wrote("m.opt.onnx") and c.verdict["status"] == "skipped",
    "--external-data m.onnx": lambda c: c.wrote("m.opt.onnx.data"),
    "-o out -j 2 m.onnx other.onnx": lambda c: c.wrote("out/m.onnx") and c.wrote("out/other.onnx"),
    "--jobs 1 m.onnx other.onnx": lambda c: c.wrote("other.opt.onnx"),
    "--target cpu m.onnx": lambda c: c.json["target"]["name"] == "cpu",
    "--dim N=5 m.onnx": lambda c: c.batch() == 5,
    "--input-shape x=5,32 m.onnx": lambda c: c.batch() == 5,
    "--input-shape=x=5x32 -- m.onnx": lambda c: c.batch() == 5,
    "--input-shape x=[5,32] m.onnx": lambda c: c.batch() == 5,
    "--opset 18 m.onnx": lambda c: c.model.opset_import[0].version == 18,
    "--minimize size m.onnx": lambda c: "shorten-names" in c.rules,
    "--dim N=1 --minimize memory m.onnx": lambda c: c.json["after"]["intermediate_bytes"] > 0,
    "baked.onnx": lambda c: c.names("input") == ["x", "w"] and c.batch() == 1,
    "--freeze-initializers baked.onnx": lambda c: c.names("input") == ["x"],
    "--only fold-constants --fold-limit 0 filled.onnx": lambda c: "Range" in c.json["after"]["operators"],
    "--only fold-constants --fold-limit 10MB filled.onnx": lambda c: "Range" not in c.json["after"]["operators"],
    "--disable merge-casts,remove-identity --disable merge-pads m.onnx": lambda c: "remove-identity" not in c.rules,
    "--only merge-casts,merge-pads m.onnx": lambda c: "remove-identity" not in c.rules,
    "--only merge-casts --enable merge-pads,remove-identity m.onnx": lambda c: "remove-identity" in c.rules,
    "--rules {here}/rule_files/softsign.onnxrules m.onnx": lambda c: "expand_softsign" in c.rules,
    "--explain merge-casts,merge-pads m.onnx": lambda c: "merge-pads" in str(c.json["explanations"]),
    "--inputs p m.onnx": lambda c: "p" in c.names("input"),
    "--outputs p,y m.onnx": lambda c: c.names("output") == ["p", "y"],
    "--add-output p m.onnx": lambda c: c.names("output") == ["y", "p"],
    "--rename x=image --rename y=score m.onnx": lambda c: c.names("input") + c.names("output") == ["image", "spare", "score"],
    "--drop-unused-inputs m.onnx": lambda c: c.names("input") == ["x"],
    "--set-metadata note=a=b m.onnx": lambda c: ("note", "a=b") in [(each.key, each.value) for each in c.model.metadata_props],
    "--dynamic-batch baked.onnx": lambda c: c.batch() == "batch",
    "--dynamic-batch=B baked.onnx": lambda c: c.batch() == "B",
    "--precision fp16 m.onnx": lambda c: c.model.graph.initializer[0].data_type == onnx.TensorProto.FLOAT16 and c.verdict["tolerance"] == 1e-2,
    "--no-verify --precision bf16 m.onnx": lambda c: c.json["precision"]["target"] == "bf16",
    "--precision fp32 m.onnx": lambda c: c.json["precision"]["target"] == "fp32",
    "--precision fp16 --convert-io m.onnx": lambda c: c.model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16,
    "--weights-only m.onnx": lambda c: (c.json["precision"]["weight_share"], c.json["precision"]["multiply_add_share"]) == (1, 0),
    "--precision fp16 --keep-fp32 Softsign,MatMul m.onnx": lambda c: c.json["precision"]["weight_share"] == 0,
    "--no-verify m.onnx": lambda c: c.verdict["status"] == "skipped" and c.wrote("m.opt.onnx"),
}
SAMPLE_FLAGS = {
    "--tolerance 0.25": lambda c: c.verdict["tolerance"] == 0.25,
    "--sample-shape x=11,32": lambda c: "11" in c.verdict["samples"][0],
    "--sample-inputs real.npz": lambda c: "13" in c.verdict["samples"][0],
    "--runtime-library {runtime}": lambda c: c.verdict["runtime_version"] == onnxruntime.__version__,
    "--provider cpu": lambda c: c.verdict["status"] == "verified",
    "--report r.html": lambda c: c.wrote("r.html"),
}
FLAGS = {
    **{f"optimize --json {flags}": effect for flags, effect in OPTIMIZE_FLAGS.items()},
    **{f"optimize --json {flags} m.onnx": effect for flags, effect in SAMPLE_FLAGS.items()},
    **{f"compare --json {flags} m.onnx m.onnx": effect for flags, effect in SAMPLE_FLAGS.items()},
    "optimize -q m.onnx": lambda c: c.text == "",
    "optimize --quiet m.onnx": lambda c: c.text == "",
    "check --json --target webgpu m.onnx": lambda c: "large-tensor" not in c.text,
    "check --json --target webgpu --dim N=2000000 m.onnx": lambda c: "large-tensor" in c.text,
    "check --json --target webgpu --input-shape x=2000000,32 m.onnx": lambda c: "large-tensor" in c.text,
    "inspect --json --target neurogolf m.onnx": lambda c: c.json["neurogolf"] is not None,
    "inspect --json --dim N=5 m.onnx": lambda c: c.json["macs"] == 5 * 32 * 32,
    "inspect --json --input-shape x=5,32 m.onnx": lambda c: c.json["macs"] == 5 * 32 * 32,
    "inspect --json --nodes m.onnx": lambda c: len(c.json["node_list"]) == 3,
    "inspect --report r.html m.onnx": lambda c: c.wrote("r.html"),
    "rules": lambda c: "fold-constants" in c.text,
    "completion bash": lambda c: "complete " in c.text,
    "completion zsh": lambda c: c.text.startswith("#compdef onnxsmith"),
    "--version": lambda c: c.text.startswith("onnxsmith "),
}
# fmt: on


@pytest.mark.parametrize("line", FLAGS)
def test_a_flag_keeps_its_form_and_effect(line, call):
    done = call(line)
    assert done.status == 0, done.done.stderr
    assert FLAGS[line](done)


@pytest.mark.parametrize("line", ["optimize --precision fp16 {} m.onnx", "compare --tolerance 99 {} m.onnx other.onnx"])
def test_the_flags_that_change_the_samples(line, call):
    flags = ["", "--seed 0", "--seed 7", "--sample-range x=0.5:0.75", "--assume-values x=0.1,0.3"]
    default, *errors = (call(line.format(f"--json {each}")).verdict["max_error"] for each in flags)
    assert [error == default for error in errors] == [True, False, False, False]


@pytest.mark.parametrize(
    "line", ["optimize {} m.onnx", "check {} m.onnx", "inspect {} m.onnx", "compare {} m.onnx m.onnx"]
)
def test_verbose(line, call, tmp_path):
    outputs, nodes = (" ".join(text.format(i) for i in range(50)) for text in (", float y{}", "y{} = Neg(x)"))
    onnx.save(parse(f"g (float x) => ({outputs[1:]}) {{ {nodes} }}"), tmp_path / "m.onnx")
    plain, short, long = (call(line.format(flag)) for flag in ("", "-v", "--verbose"))
    assert (short.status, long.status) == (0, 0)
    assert len(plain.text) < len(short.text) == len(long.text)


@pytest.mark.parametrize("command", ["", "optimize", "check", "inspect", "compare", "rules", "completion"])
@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help(command, flag):
    done = tool.run(*command.split(), flag)
    assert done.returncode == 0 and "--help" in done.stdout


STATUSES = {
    "": 2,
    "nonsense": 2,
    "optimize custom.onnx": 0,
    "optimize --require-verified custom.onnx": 1,
    "optimize --tolerance 1e-12 scaled.onnx": 0,
    "optimize --tolerance 1e-12 --strict scaled.onnx": 1,
    "optimize": 2,
    "optimize --nonsense m.onnx": 2,
    "optimize -o m.onnx m.onnx": 2,
    "optimize --only nonsense m.onnx": 2,
    "optimize missing.onnx": 3,
    "optimize junk.onnx": 3,
    "optimize --rules junk.onnx m.onnx": 3,
    "optimize --require-verified custom.onnx junk.onnx m.onnx": 3,
    "optimize -o missing/out.onnx m.onnx": 4,
    "check m.onnx": 0,
    "check --target tensorrt:8.2 m.onnx": 0,
    "check unsorted.onnx": 1,
    "check --target nonsense m.onnx": 2,
    "check junk.onnx": 3,
    "inspect unsorted.onnx": 0,
    "inspect --target nonsense m.onnx": 2,
    "inspect junk.onnx": 3,
    "inspect junk.onnx m.onnx": 3,
    "inspect --report missing/r.html m.onnx": 4,
    "compare m.onnx m.onnx": 0,
    "compare m.onnx other.onnx": 1,
    "compare m.onnx": 2,
    "compare m.onnx junk.onnx": 3,
    "compare custom.onnx custom.onnx": 3,
    "compare --report missing/r.html m.onnx m.onnx": 4,
    "rules --nonsense": 2,
    "completion nonsense": 2,
}


@pytest.mark.parametrize(("line", "status"), STATUSES.items())
def test_exit_status(line, status, call):
    assert call(line).status == status


@pytest.mark.parametrize("line", ["check m.onnx", "rules", "completion bash"])
def test_a_report_that_cannot_be_printed_is_exit_status_4(line, tmp_path):
    onnx.save(MODELS["m"], tmp_path / "m.onnx")
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([tool.TOOL, *line.split()], stdout=full, cwd=tmp_path, timeout=120).returncode == 4


@pytest.mark.parametrize(
    "target",
    ["tensorrt:11", "tensorrt:10", "tensorrt:8.6", "tensorrt:8.2", "webgpu", "directml", "cuda", "cpu", "neurogolf"],
)
def test_target(target, call):
    assert call(f"check --json --target {target} m.onnx").json["target"]["name"] == target


def test_a_target_without_a_version_is_the_newest(call):
    family, version = call("check --json --target TensorRT m.onnx").json["target"]["name"].split(":")
    assert family == "tensorrt" and int(version.split(".")[0]) >= 11


def test_rules_keep_their_names_order_and_standing():
    released = [line.split() for line in (HERE / "rules.txt").read_text().splitlines() if not line.startswith("#")]
    listed = {rule["name"]: rule for rule in json.loads(tool.run("rules", "--json").stdout)["rules"]}
    names = [name for name, *_ in released]
    assert [name for name in listed if name in names] == names
    # A rule may turn out to be less exact than was claimed.
    exactness = ["exact", "rounding", "assumed"].index
    for name, phase, fidelity, *marks in released:
        rule = listed[name]
        assert (rule["phase"], [mark for mark in ("required", "opt_in") if rule[mark]]) == (phase, marks), name
        assert exactness(rule["fidelity"]) >= exactness(fidelity), name
