"""Benchmarks. Run them with ./dev bench."""

import os

# Some builds of ONNX Runtime upload telemetry as they start. The peers inherit this too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
