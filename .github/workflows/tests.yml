# Runs the README's test command. This workflow has not been run: only actionlint has checked it.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick-tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        # Ubuntu's AppArmor would keep bubblewrap from making a user namespace.
        run: |
          sudo apt-get update
          sudo apt-get install --yes tmux bubblewrap socat
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - if: runner.os == 'macOS'
        # The scripts with which tests imitate agents need these four. The rest stay the Mac's own.
        run: |
          brew install tmux gnu-sed coreutils util-linux
          mkdir "$RUNNER_TEMP/gnu"
          for program in sed timeout truncate; do
            ln -s "$(command -v "g$program")" "$RUNNER_TEMP/gnu/$program"
          done
          ln -s "$(brew --prefix util-linux)/bin/setsid" "$RUNNER_TEMP/gnu/setsid"
          echo "$RUNNER_TEMP/gnu" >> "$GITHUB_PATH"
      # With CI set, a test fails if it lacks a program or root. Only .ci/run provides all of those.
      - run: env -u CI tests/run -rs
