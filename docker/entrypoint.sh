#!/bin/sh
# Works in a copy of the checkout under /out, so that one mounted folder keeps everything.
set -eu
image=/opt/depthprobe
workspace=/out/workspace

if ! mkdir -p "$workspace" /out/home 2>/dev/null || [ ! -w "$workspace" ]; then
  echo "error: user $(id -u) cannot write to /out. Make the folder first," \
    "and add --user \"\$(id -u):\$(id -g)\"." >&2
  exit 2
fi
# A --user that has no account has no home and no name.
export HOME=/out/home USER="${USER:-reviewer}" HF_HOME="${HF_HOME:-/out/huggingface}"
export DVC_NO_ANALYTICS=1 DVC_SITE_CACHE_DIR=/out/home/dvc
export DEPTHPROBE_REFERENCE="$image" PYTHONPATH="$workspace/src"
cd "$workspace"

if [ ! -e build/image-digest ]; then
  cp -R "$image/." .
  printf '[core]\n    no_scm = true\n' > .dvc/config.local
  mkdir -p build
  cp /opt/image-digest build/image-digest
elif ! cmp -s /opt/image-digest build/image-digest; then
  echo "error: /out holds another image's work. Mount a new folder, or move its workspace away." >&2
  exit 2
fi

# After a hard kill, DVC's lock names process 1, which every container has.
flock --nonblock build/lock rm -f .dvc/tmp/rwlock || true

# The first word is a profile, unless it is a program and no profile has its name.
if [ $# -gt 0 ] && command -v -- "$1" > /dev/null && [ "$1" != quick ] && [ ! -d "pipelines/$1" ]; then
  exec "$@"
fi
exec depthprobe reproduce "$@"
