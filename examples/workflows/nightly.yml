# Compares each night's commit with one fixed revision, keeps the folders, and reports their history.
on:
  schedule: [{cron: "17 2 * * *"}]
concurrency: nights  # so that no job saves over another's night
jobs:
  night:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0}  # with the tag that is the base
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - run: pip install -r requirements.txt  # with benchcell[html], by its git URL
      - uses: actions/cache/restore@v5
        with: {path: nights, key: nights-}  # the newest whose key starts so
      - timeout-minutes: 120
        run: |
          out=nights/$(date -u +%FT%H%M)
          mkdir -p "$out"  # so that a job that saves nothing still shows as a gap
          # Exit code 1 only means that a cell is worse than the base.
          benchcell compare bench.yaml --base v1 --precision 1% --out "$out" || [ $? = 1 ]
      - if: always()
        uses: actions/cache/save@v5
        with: {path: nights, key: "nights-${{ github.run_id }}-${{ github.run_attempt }}"}
      - if: always()
        run: |
          benchcell report nights --format markdown > "$GITHUB_STEP_SUMMARY"
          benchcell report nights --output nights.html
      # GitHub drops a cache that is unused for a week, so the artifact holds the folders too.
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: nights, path: "nights*"}
