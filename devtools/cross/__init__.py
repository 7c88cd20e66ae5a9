"""Builds and tests for other platforms, on an x86-64 Linux machine."""
