# This runs the pull request's code, so its token can only read. comment.yml posts the result.
name: Figure diff
on: pull_request
permissions:
  contents: read
concurrency:
  group: diff-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  diff:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/install
      # A summary shows no relative or artifact picture, so the report links the committed ones.
      # GitHub serves a fork's commits from the base repository too.
      - name: Compare with the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          .venv/bin/depthprobe diff "$(git merge-base "$BASE" HEAD)" --out build/diff \
            --repository-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          cat build/diff/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: figure-diff
          path: |
            build/diff/report.html
            build/diff/comment.md
