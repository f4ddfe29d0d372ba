# Keeps one comment on a pull request, from a fork or not, with what lab-report.yml wrote.
#
# This may write, so it runs from the default branch and checks nothing out. The report is untrusted
# text: it is never run, and it has no say in which pull request gets it.
name: Lab comment

on:
  workflow_run:
    workflows: [Lab report]
    types: [completed]

permissions: {}

concurrency:
  group: lab-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  post:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      actions: read
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: report
          path: ${{ runner.temp }}/untrusted
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post, update or withdraw the comment
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          API: repos/${{ github.repository }}
          HEAD: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
          SHA: ${{ github.event.workflow_run.head_sha }}
          RUN: ${{ github.event.workflow_run.html_url }}
          REPORT: ${{ runner.temp }}/untrusted/report.md
          MARK: <!-- breakeven-lab report -->
        run: |
          [ -f "$REPORT" ] || exit 1
          [ ! -L "$REPORT" ] || exit 1
          {
            echo "$MARK"
            printf '<sub>Written by the code of this pull request, at %s, in <a href="%s">this run</a>.</sub>\n\n' "$SHA" "$RUN"
            # A comment holds 65,536 characters. The joiner after each @ keeps it from notifying anyone.
            perl -0777 -pe 's/\@/\@\&#8288;/g; $_ = substr($_, 0, 65000)' < "$REPORT"
          } > comment.md

          # A fork's run does not name its pull request. One that has moved on awaits a later run.
          numbers=$(gh api --method GET "$API/pulls" --raw-field head="$HEAD" --jq '.[] | select(.head.sha == env.SHA) | .number')
          for number in $numbers; do
            id=$(gh api --paginate "$API/issues/$number/comments" \
              --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id' | tail -n 1)
            if [ ! -s "$REPORT" ]; then
              [ -z "$id" ] || gh api --method DELETE "$API/issues/comments/$id"
            elif [ -n "$id" ]; then
              gh api --silent --method PATCH "$API/issues/comments/$id" --field body=@comment.md
            else
              gh api --silent "$API/issues/$number/comments" --field body=@comment.md
            fi
          done
