name: Release

on:
  release:
    types: [published]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - platform: linux-x86_64
          - platform: linux-aarch64
            packages: qemu-user dpkg-dev
          - platform: windows
            packages: wine wine64 protobuf-compiler dpkg-dev
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - if: matrix.packages
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends ${{ matrix.packages }}
      # It tests the wheel that it leaves in dist/.
      - if: matrix.packages
        run: ./dev test --platform ${{ matrix.platform }}
      - if: ${{ !matrix.packages }}
        run: |
          ./dev test
          ./dev wheel
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/venv/bin/onnxsmith" optimize examples/tiny_lm.onnx --require-verified
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/*

  real-machine:
    needs: wheel
    strategy:
      fail-fast: false
      matrix:
        include:
          - platform: windows
            runner: windows-2022
          - platform: linux-aarch64
            runner: ubuntu-24.04-arm
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
      - run: |
          pip install dist/*.whl
          onnxsmith optimize examples/tiny_lm.onnx --in-place --external-data --require-verified
          python -c "import onnxsmith; onnxsmith.optimize('examples/tiny_lm.onnx', in_place=True, precision='fp16', require_verified=True)"

  attach:
    if: github.event_name == 'release'
    needs: real-machine
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release upload "$TAG" dist/* --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ github.event.release.tag_name }}
