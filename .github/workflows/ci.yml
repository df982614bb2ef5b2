name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  suite:
    runs-on: ubuntu-latest
    container:
      image: node:20-bookworm
      # The tests inject faults with strace, and --init reaps the processes that they kill.
      options: --cap-add=SYS_PTRACE --init
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/run

  executable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: denoland/setup-deno@v2
        with:
          deno-version: 2.9.6
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y nats-server strace
      - if: runner.os == 'macOS'
        run: brew install nats-server
      - run: deno task compile
      - run: deno task test:e2e
        env:
          COMMAND_UNDER_TEST: dist/timmy-presence
      - uses: actions/upload-artifact@v4
        with:
          name: timmy-presence-${{ runner.os }}-${{ runner.arch }}
          path: dist/timmy-presence
