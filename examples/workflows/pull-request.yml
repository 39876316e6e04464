on: pull_request
jobs:
  benchmarks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 2}  # the merge commit, and the base as its first parent
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: pip install -r requirements.txt  # with benchcell[html], by its git URL
      - run: benchcell compare bench.yaml --base HEAD~1 --out results
      - if: always()
        run: benchcell report results --output results/report.html
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: benchcell, path: results}
