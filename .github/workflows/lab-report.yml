# Writes the comment on the records that a pull request adds. This runs the pull request's code, and
# so has no right to write: lab-comment.yml posts it.
name: Lab report

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: lab-report-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  write:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - name: Write the report
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          URL: ${{ github.server_url }}/${{ github.repository }}/blob/${{ github.event.pull_request.head.sha }}
        run: |
          touch "$RUNNER_TEMP/report.md"
          if ! git diff --quiet "$BASE...HEAD" -- 'results/*/*/record.json'; then
            rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
            cargo lab report --since "$BASE" --base-url "$URL" > "$RUNNER_TEMP/report.md"
          fi
          cat "$RUNNER_TEMP/report.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: ${{ runner.temp }}/report.md
