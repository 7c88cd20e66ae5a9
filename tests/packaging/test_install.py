import re
import shutil
import subprocess

import pytest
from support import tool


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cached(variable):
    return re.search(rf"^{variable}:\w+=(.*)", (tool.BUILD / "CMakeCache.txt").read_text(), re.M)[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", tool.BUILD, "--prefix", folder)
    return folder


def test_the_example_builds_against_the_installed_package(prefix, tmp_path):
    compiler = cached("CMAKE_CXX_COMPILER")
    call(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        tool.ROOT / "examples/embedding",
        "-B",
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
    )
    call("cmake", "--build", tmp_path)
    command = [tmp_path / "shrink", tool.ROOT / "examples/tiny_lm.onnx", tmp_path / "out.onnx"]
    assert "verified" in call(*command)

    # It is the installed worker that runs, not the build's.
    worker = prefix / "libexec/onnxsmith-runtime"
    worker.chmod(0o644)
    refused = subprocess.run(command, capture_output=True, text=True)
    worker.chmod(0o755)
    assert refused.returncode == 1 and str(worker) in refused.stderr


# What release 0.1 installs. Its users may name any of it.
RELEASED_HEADERS = {
    "compare.h": "CompareOptions CompareReport compare",
    "error.h": "ErrorKind Error",
    "inspect.h": "InspectOptions Figure Port WeightInfo WeightTotal NodeInfo InspectReport inspect",
    "onnxsmith.h": "VerificationError optimize check targets rules version compare inspect Error",
    "options.h": "SampleRange VerifyOptions ProgressCallback Precision Minimize OptimizeOptions CheckOptions",
    "report.h": """Fidelity RuleDescription NeuroGolfScore ModelSummary Change Withdrawal VerificationStatus Verification
        ValueError Fp32Region PrecisionSummary Severity Finding TargetSummary CheckReport OptimizeReport""",
}


@pytest.mark.parametrize("header", RELEASED_HEADERS)
def test_a_released_header_stands_alone_and_declares_what_it_did(header, prefix):
    uses = "".join(f"using onnxsmith::{name};" for name in RELEASED_HEADERS[header].split())
    command = [cached("CMAKE_CXX_COMPILER"), "-std=c++20", "-fsyntax-only", f"-I{prefix}/include", "-xc++", "-"]
    call(*command, input=f"#include <onnxsmith/{header}>\n{uses}\n")


def test_the_released_files_and_cmake_targets_are_installed(prefix):
    libraries = prefix / cached("CMAKE_INSTALL_LIBDIR")
    package = libraries / "cmake/onnxsmith"
    files = [prefix / "bin/onnxsmith", prefix / "libexec/onnxsmith-runtime"]
    files += [libraries / "libonnxsmith.a", libraries / "libonnxsmith_support.a"]
    files += [package / "onnxsmithConfig.cmake", package / "onnxsmithConfigVersion.cmake"]
    assert [path for path in files if not path.is_file()] == []
    scripts = "".join(path.read_text() for path in package.glob("*.cmake"))
    assert {"onnxsmith", "onnxsmith_support"} <= set(re.findall(r"add_library\(onnxsmith::(\w+) ", scripts))


def test_the_installed_program_verifies(prefix, tmp_path):
    assert "verified" in call(
        prefix / "bin/onnxsmith", "optimize", tool.ROOT / "examples/tiny_lm.onnx", "-o", tmp_path / "out.onnx"
    )


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("onnxsmith ch", ["check"]),
        ("onnxsmith optimize m.onnx --prec", ["--precision"]),
        ("onnxsmith optimize --precision fp", ["fp16", "fp32"]),
        ("onnxsmith check --target tensorrt:8", ["8.6", "8.2"]),
        ("onnxsmith optimize --enable resize-", ["resize-to-convtranspose"]),
        ("onnxsmith optimize mod", []),
    ],
)
def test_bash_completion(line, offers, prefix):
    script = f'source {prefix}/share/bash-completion/completions/onnxsmith; COMP_LINE="{line}"; COMP_POINT={len(line)}; _onnxsmith; echo "${{COMPREPLY[@]}}"'
    assert call("bash", "-c", script).split() == offers


def test_zsh_completion_has_every_flag(prefix):
    script = prefix / "share/zsh/site-functions/_onnxsmith"
    assert set(re.findall(r"^ +(?:-\w, *)?(--[a-z0-9-]+)", tool.run("optimize", "--help").stdout, re.M)) <= set(
        re.findall(r"'\*(--[a-z0-9-]+)\[", script.read_text())
    )
    if shutil.which("zsh"):
        call("zsh", "-n", script)
