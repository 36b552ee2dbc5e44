#!/usr/bin/env bash
# Keeps one comment up to date, on each open pull request whose last commit is HEAD_SHA.
# A fork wrote the artifact, so it is only ever posted: it chooses no pull request and runs nothing.
set -euo pipefail
api="repos/$GITHUB_REPOSITORY"
marker='<!-- depthprobe figure diff -->'
work="$(mktemp -d)"
run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$RUN_ID"

{
  echo "$marker"
  if gh run download "$RUN_ID" --repo "$GITHUB_REPOSITORY" --name figure-diff --dir "$work/diff" >&2 \
    && [ -f "$work/diff/comment.md" ] && [ ! -L "$work/diff/comment.md" ]; then
    head --bytes 60000 "$work/diff/comment.md"
    printf '\n\n[The full report](%s) for %s has the pictures.\n' "$run" "$HEAD_SHA"
  else
    printf 'The figures of %s could not be compared. See [the log](%s).\n' "$HEAD_SHA" "$run"
  fi
} > "$work/body.md"

# The event names no pull request that comes from a fork.
numbers="$(gh api --paginate "$api/pulls?state=open" \
  | jq --arg sha "$HEAD_SHA" '.[] | select(.head.sha == $sha) | .number')"
for number in $numbers; do
  comment="$(gh api --paginate "$api/issues/$number/comments" | jq --slurp --arg marker "$marker" '
    first(.[][] | select(.user.login == "github-actions[bot]" and (.body | startswith($marker))) | .id)')"
  if [ -n "$comment" ]; then
    gh api --method PATCH "$api/issues/comments/$comment" --field "body=@$work/body.md" --silent
  else
    gh api --method POST "$api/issues/$number/comments" --field "body=@$work/body.md" --silent
  fi
done
