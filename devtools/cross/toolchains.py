"""For each platform a compiler, and a prefix with the libraries that onnxsmith needs there."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from devtools import bundle, environment, onnx_libraries
from devtools.cross import debian
from devtools.onnx_libraries import build_with_cmake, call

# Their interfaces are in C, so MinGW can call the builds that were made with Microsoft's compiler.
C_LIBRARIES = ("libjpeg-turbo=3", "libpng=1.6", "zlib")
ARM_PROTOBUF = "libprotobuf=6.33.5"
# By Debian's names for their sources.
SOURCE_SETTINGS = {
    "libzip": {
        **{
            f"ENABLE_{name}": "OFF"
            for name in ("BZIP2", "GNUTLS", "LZMA", "MBEDTLS", "OPENSSL", "WINDOWS_CRYPTO", "ZSTD")
        },
        **{f"BUILD_{name}": "OFF" for name in ("DOC", "EXAMPLES", "REGRESS", "TOOLS")},
    },
    "libsndfile": {
        "BUILD_SHARED_LIBS": "ON",
        **dict.fromkeys(("BUILD_EXAMPLES", "BUILD_PROGRAMS", "ENABLE_EXTERNAL_LIBS", "ENABLE_MPEG"), "OFF"),
    },
    "protobuf": {
        "CMAKE_CXX_FLAGS_RELEASE": "-O0 -w -DNDEBUG",
        **{f"protobuf_{name}": "OFF" for name in ("BUILD_TESTS", "BUILD_PROTOC_BINARIES", "WITH_ZLIB")},
    },
    "highway": {"HWY_ENABLE_CONTRIB": "OFF", "HWY_ENABLE_EXAMPLES": "OFF", "HWY_ENABLE_TESTS": "OFF"},
    "abseil": {"ABSL_PROPAGATE_CXX_STD": "ON"},
    "fmtlib": {"FMT_TEST": "OFF", "FMT_DOC": "OFF"},
    "googletest": {"BUILD_GMOCK": "OFF"},
}
PYPI_TOOLS = ["py-rattler>=0.30.0,<1", "scikit-build-core>=0.11,<2", "wheel"]


@dataclass(frozen=True)
class Platform:
    name: str
    conda_name: str
    wheel_tag: str
    triple: str
    compiler: tuple[str, ...]  # these two from conda-forge
    libraries: tuple[str, ...]
    sources: tuple[str, ...]  # what that lacks
    settings: tuple[tuple[str, str], ...]  # for CMake


WINDOWS = Platform(
    "windows",
    "win-64",
    "win_amd64",
    "x86_64-w64-mingw32",
    ("gxx_impl_win-64=15.2",),
    (*C_LIBRARIES, "python=3.11", "pip"),
    tuple(SOURCE_SETTINGS),
    (
        ("CMAKE_SYSTEM_NAME", "Windows"),
        ("CMAKE_SYSTEM_PROCESSOR", "AMD64"),
        # GCC cannot align the stack for AVX there, and older libraries count on <cstdint> coming with other headers.
        ("CMAKE_CXX_FLAGS", "-Wa,-muse-unaligned-vector-move -Wa,-mbig-obj -include cstdint"),
        ("CMAKE_EXE_LINKER_FLAGS", "-static-libgcc -static-libstdc++"),
    ),
)
ARM = Platform(
    "linux-aarch64",
    "linux-aarch64",
    f"manylinux_2_{environment.OLDEST_GLIBC_MINOR}_aarch64",
    "aarch64-conda-linux-gnu",
    ("gxx_impl_linux-aarch64=15.2", f"sysroot_linux-aarch64=2.{environment.OLDEST_GLIBC_MINOR}", ARM_PROTOBUF),
    (*C_LIBRARIES, ARM_PROTOBUF, "libhwy", "fmt", "libstdcxx=15.2"),
    ("libzip", "libsndfile", "googletest"),
    (("CMAKE_SYSTEM_NAME", "Linux"), ("CMAKE_SYSTEM_PROCESSOR", "aarch64")),
)
PLATFORMS = {platform.name: platform for platform in (WINDOWS, ARM)}


def tools_python() -> Path:
    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "--quiet", *PYPI_TOOLS], check=True)

    return environment.made_once(folder_for("tools", PYPI_TOOLS), "the packaging tools", install) / "bin" / "python"


def folder_for(name: str, recipe: object) -> Path:
    return environment.cache_folder() / f"cross-{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"


class Toolchain:
    """It is installed on first use. `host` is the prefix of this machine's own toolchain."""

    def __init__(self, platform: Platform, host: Path) -> None:
        self.platform, self.host = platform, host
        self.variables = environment.variables(host)
        self.pins = environment.specs_in(onnx_libraries.PINS.read_text())
        compiler = list(platform.compiler)
        self.compiler = environment.made_once(
            folder_for("compiler", compiler), "a cross compiler", lambda folder: environment.install(folder, compiler)
        )
        self.root = folder_for(platform.name, (platform.compiler, platform.libraries, self.pins))
        self.prefix = self.root / "Library" if platform is WINDOWS else self.root
        environment.made_once(self.root, f"the libraries for {platform.name}", lambda _: self.install())
        for name in platform.sources:
            environment.made_once(self.root / "built" / name, name, self.build_from_source)
        environment.made_once(self.root / "built" / "onnx", "libonnx", self.build_libonnx)

    def program(self, name: str) -> Path:
        return self.compiler / "bin" / f"{self.platform.triple}-{name}"

    def cmake_settings(self) -> dict[str, str]:
        settings = dict(self.platform.settings) | {
            "CMAKE_C_COMPILER": str(self.program("gcc")),
            "CMAKE_CXX_COMPILER": str(self.program("g++")),
            "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
            "CMAKE_FIND_ROOT_PATH": str(self.prefix),
            "CMAKE_PREFIX_PATH": str(self.prefix),
            **{f"CMAKE_FIND_ROOT_PATH_MODE_{kind}": "ONLY" for kind in ("LIBRARY", "INCLUDE", "PACKAGE")},
            "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        }
        if self.platform is WINDOWS:
            return settings | {"CMAKE_RC_COMPILER": str(self.program("windres"))}
        return settings | {"CMAKE_EXE_LINKER_FLAGS": f"-Wl,-rpath-link,{self.prefix / 'lib'}"}

    def runtime_library(self) -> Path:
        name = "onnxruntime.dll" if self.platform is WINDOWS else "libonnxruntime.so.*"
        return next((self.root / "pypi" / "onnxruntime" / "capi").glob(name))

    def install(self) -> None:
        installer = [tools_python(), environment.ROOT / "devtools" / "rattler_install.py"]
        call(self.variables, *installer, "--platform", self.platform.conda_name, self.root, *self.platform.libraries)
        pip = [str(self.host / "bin" / "python"), "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"]
        runtime = next(pin for pin in self.pins if pin.startswith("onnxruntime="))
        call(self.variables, *pip, "--platform", self.platform.wheel_tag, "--target", self.root / "pypi", runtime)
        self.copy_headers()
        if self.platform is not WINDOWS:
            (self.prefix / "lib" / "libonnxruntime.so").symlink_to(self.runtime_library())

    def copy_headers(self) -> None:
        """Of the libraries that are nothing else, and so are the same everywhere."""
        shutil.copytree(self.host / "include" / "onnxruntime", self.prefix / "include" / "onnxruntime")
        for record in self.host.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            if package["name"] not in bundle.HEADER_PACKAGES:
                continue
            shutil.copy(record, self.root / "conda-meta")
            for file in package["files"]:
                if file.startswith(("include/", "share/", "lib/cmake/")):
                    (self.prefix / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(self.host / file, self.prefix / file)

    def build_from_source(self, record: Path) -> None:
        """Builds the library after which the folder is named."""
        settings = self.cmake_settings() | {
            "BUILD_TESTING": "OFF",
            "CMAKE_C_FLAGS": "-std=gnu17 -w -fpermissive",
            "CMAKE_CXX_FLAGS_RELEASE": "-O1 -w -DNDEBUG -ffunction-sections",
            "CMAKE_CXX_STANDARD": "17",
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            "CMAKE_SKIP_INSTALL_RPATH": "ON",
        }
        with tempfile.TemporaryDirectory() as folder:
            source = debian.fetch_source(record.name, Path(folder))
            build_with_cmake(source, self.prefix, settings | SOURCE_SETTINGS[record.name], self.variables)
            shutil.copy(source / "debian" / "copyright", self.prefix / f"{record.name}-LICENSE")
        record.mkdir()

    def build_libonnx(self, record: Path) -> None:
        settings = self.cmake_settings() | {"ONNX_CUSTOM_PROTOC_EXECUTABLE": str(self.compiler / "bin" / "protoc")}
        if "protobuf" in self.platform.sources:
            debian.require(["protobuf-compiler"])
            settings |= {"ONNX_CUSTOM_PROTOC_EXECUTABLE": debian.PROTOC, "ONNX_USE_PROTOBUF_SHARED_LIBS": "OFF"}
        if self.platform is WINDOWS:
            # It spells the name so, which matters on this file system.
            (self.prefix / "include" / "Windows.h").write_text("#include <windows.h>\n")
        pip = [str(self.host / "bin" / "python"), "-m", "pip", "--quiet"]
        onnx_libraries.build_libonnx(self.prefix, self.pins, self.variables, pip, settings)
        record.mkdir()
