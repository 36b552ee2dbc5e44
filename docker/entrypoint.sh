#!/bin/sh
# Works in a copy of the checkout under /out, so that one mounted folder keeps everything.
set -eu
image="$(cd "$(dirname "$0")/.." && pwd)"
out="${DEPTHPROBE_OUT:-/out}"
workspace="$out/workspace"

refuse() {
  echo "error: $*" >&2
  exit 2
}

# The folder will hold gated prompts and benchmark questions, and may lie in a checkout.
if [ ! -e "$out/.gitignore" ]; then
  { echo '*' > "$out/.gitignore"; } 2> /dev/null || true
elif ! grep -qx '[*]' "$out/.gitignore" || grep -q '^!' "$out/.gitignore"; then
  refuse "$out has a .gitignore of its own, so git could stage private text. Mount a new folder."
fi
if [ ! -e "$out/.gitignore" ] || ! mkdir -p "$workspace" "$out/home" 2> /dev/null || [ ! -w "$workspace" ]; then
  refuse "user $(id -u) cannot write to $out. Make the folder first," \
    "and add --user \"\$(id -u):\$(id -g)\"."
fi
# A --user that has no account has no home and no name.
export HOME="$out/home" USER="${USER:-reviewer}" HF_HOME="${HF_HOME:-$out/huggingface}"
# DVC keeps SQLite files there, whose locks fail on a cluster's shared disk.
export DVC_NO_ANALYTICS=1 DVC_SITE_CACHE_DIR="${DVC_SITE_CACHE_DIR:-/tmp/depthprobe-dvc-$(id -u)}"
export DEPTHPROBE_REFERENCE="$image" PYTHONPATH="$workspace/src"
cd "$workspace"

if [ ! -e build/image-digest ]; then
  cp -R "$image/." .
  printf '[core]\n    no_scm = true\n' > .dvc/config.local
  mkdir -p build
  mv .image-digest build/image-digest
elif ! cmp -s "$image/.image-digest" build/image-digest; then
  refuse "$out holds another image's work. Mount a new folder, or move its workspace away."
fi

# After a hard kill, DVC's lock names process 1, which every container has.
flock --nonblock build/lock rm -f .dvc/tmp/rwlock || true

# The first word is a profile, or else one of our commands, or else a program.
first="${1:-quick}"
if [ "$first" != quick ] && [ ! -d "pipelines/$first" ]; then
  if depthprobe "$first" --help > /dev/null 2>&1; then
    exec depthprobe "$@"
  elif command -v -- "$first" > /dev/null; then
    exec "$@"
  fi
fi
exec depthprobe reproduce "$@"
