name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install --editable .
      - name: Allow user namespaces, which `network = false` needs outside a container
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: nox -s lint tests slow

  # Proves each shipped lock against the vendor's real index. No GPU is needed for that.
  images:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        stack: [cpu, cuda, rocm, rocm-wsl, xpu, cpu@2.11.0, cuda@2.11.0, rocm@2.15.0]
    steps:
      - name: Make room for the wheels
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc /usr/local/.ghcup
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install .
      - run: torchmatrix build "$STACK" --runtime docker
        env:
          STACK: ${{ matrix.stack }}
          TORCHMATRIX_SMALL_CPU_WHEEL: "false"
