# One job for each column, on a self-hosted runner labelled with its vendor, and a last job that merges them.
# Set the repository variable TORCHMATRIX to where pip gets the harness: a git URL, or a path.
name: GPU matrix
on:
  push:
    branches: [main]
permissions:
  contents: read
env:
  TORCHMATRIX: ${{ vars.TORCHMATRIX }}
  STACKS: cuda rocm xpu # those that you have a runner for

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      stacks: ${{ steps.list.outputs.stacks }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$TORCHMATRIX"
      - id: list
        run: |
          read -ra stacks <<<"$STACKS"
          columns=$(torchmatrix list "${stacks[@]}" --json)
          echo "stacks=$columns" >>"$GITHUB_OUTPUT"

  test:
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.plan.outputs.stacks) }}
    name: ${{ matrix.stack.id }}
    runs-on: [self-hosted, "${{ matrix.stack.vendor }}"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$TORCHMATRIX"
      - run: torchmatrix run "$STACK"
        env:
          STACK: ${{ matrix.stack.id }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: column-${{ matrix.stack.id }}
          path: results/columns

  report:
    needs: [plan, test]
    if: always()
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "$TORCHMATRIX"
      - uses: actions/download-artifact@v8
        continue-on-error: true # --expect names what is absent
        with:
          pattern: column-*
          path: jobs
      - run: torchmatrix report jobs --expect "$EXPECTED" --out report
        env:
          EXPECTED: ${{ join(fromJSON(needs.plan.outputs.stacks).*.id, ',') }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: report
