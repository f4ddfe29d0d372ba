# Posts the records that a pull request adds, in one comment that it keeps up to date.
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
  # Runs the pull request's code, and so has no right to write.
  write:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - name: Write the report
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          URL: ${{ github.server_url }}/${{ github.repository }}/raw/${{ github.event.pull_request.head.sha }}
        run: |
          touch report.md
          if ! git diff --quiet "$BASE...HEAD" -- 'results/*/*/record.json'; then
            rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
            cargo lab report --since "$BASE" --base-url "$URL" > report.md
          fi
          cat report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: report.md

  # A fork's token cannot comment; its report is the summary of the job above.
  post:
    needs: write
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: report
      - name: Post, update or withdraw the comment
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
          MARK: <!-- breakeven-lab report -->
        run: |
          id=$(gh api --paginate "$ISSUES/$NUMBER/comments" \
            --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id' | tail -n 1)
          if [ ! -s report.md ]; then
            [ -z "$id" ] || gh api --method DELETE "$ISSUES/comments/$id"
            exit
          fi

          # A comment holds 65,536 characters: first the detail goes, and then all but the verdicts.
          fits() { [ "$(wc -c < report.md)" -lt 65000 ]; }
          fits || sed -i '/^<details>/,/^<\/details>/d' report.md
          fits || sed -i -n '/^## \|^\*\*/{G;p}' report.md
          { echo "$MARK"; cat report.md; printf '\n[The whole report](%s)\n' "$RUN"; } > comment.md
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$id" --field body=@comment.md
          else
            gh api --silent "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi
