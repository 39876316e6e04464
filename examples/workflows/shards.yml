# Divides a run among four runners, and joins the results.
on: workflow_dispatch
jobs:
  bench:
    runs-on: ubuntu-latest
    strategy: {fail-fast: false, matrix: {shard: [1, 2, 3, 4]}}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: pip install -r requirements.txt  # with benchcell, by its git URL
      - run: benchcell run bench.yaml --shard ${{ matrix.shard }}/4 --out shard
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: "shard-${{ matrix.shard }}", path: shard}
  merge:
    runs-on: ubuntu-latest
    needs: bench
    if: always()
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v8
        with: {pattern: "shard-*"}
      - run: benchcell merge shard-* --out merged
