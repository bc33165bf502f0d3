name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The oldest that is supported, and the image's.
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The tests build the last release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # The lab fetches the control plane, Helm and code-server with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - run: npm run test:shipped
      - run: docker build -f agent/deploy/Dockerfile -t undrift . && docker run --rm --read-only undrift --version
      - uses: actions/upload-artifact@v4
        if: matrix.node == 24
        with:
          name: release
          path: release/
