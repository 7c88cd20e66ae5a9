name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/onnxsmith/ccache
            ~/.cache/onnxsmith/tidy
          key: builds-${{ hashFiles('devtools/packages.txt') }}-${{ github.sha }}
          restore-keys: builds-${{ hashFiles('devtools/packages.txt') }}-
      - run: .ci/run
