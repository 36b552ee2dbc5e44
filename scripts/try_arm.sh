#!/usr/bin/env bash
# Tries the byte promise on an emulated ARM processor, with the pinned wheels for Linux aarch64.
# It needs root, and Debian's qemu-user and mmdebstrap. It checks the last commit.
#
#   scripts/try_arm.sh WORK_FOLDER install   # downloads about 4 GB
#   scripts/try_arm.sh WORK_FOLDER doctor    # runs `depthprobe doctor`
#   scripts/try_arm.sh WORK_FOLDER rebuild   # rebuilds the tables, the figures and the paper
set -euo pipefail
mkdir -p "${1:?name a work folder}"
work="$(realpath "$1")"
action="${2:?say install, doctor or rebuild}"
cd "$(dirname "$0")/.."

install() {
  mmdebstrap --variant=extract --architectures=arm64 --include=python3,libstdc++6,libgomp1 \
    bookworm "$work/debian"
  # torch would otherwise read the host's description, and crash.
  mkdir -p "$work/debian/proc"
  for core in $(seq 0 $(($(nproc) - 1))); do
    printf 'processor\t: %s\n' "$core"
    printf 'Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp\n'
    printf 'CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\nCPU revision\t: 1\n\n'
  done > "$work/debian/proc/cpuinfo"

  python3 -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], "pypdf", "typst", sep="\n")' \
    < pyproject.toml > "$work/requirements.txt"
  platforms=(--platform manylinux2014_aarch64)
  for glibc in $(seq 17 36); do
    platforms+=(--platform "manylinux_2_${glibc}_aarch64")
  done
  python3 -m pip install --quiet --target "$work/site" --python-version 3.11 "${platforms[@]}" \
    --only-binary :all: --constraint constraints.txt --requirement "$work/requirements.txt"
}

emulated_python() {
  PYTHONPATH="src:$work/site" PYTHONHOME="$work/debian/usr" DEPTHPROBE_DEVICE=cpu \
    qemu-aarch64 -cpu neoverse-n1 -L "$work/debian" "$work/debian/usr/bin/python3.11" "$@"
}

if [ "$action" = install ]; then
  install
  exit
fi
rm -rf "${work:?}/$action"
git clone --quiet . "$work/$action"
cd "$work/$action"
emulated_python -c 'import platform; print("The processor is", platform.machine())'
emulated_python scripts/in_one_process.py "$action"
# A file that is missing, new or has other bytes is listed, and fails the check.
git status --short | (! grep .)
echo "Every file has the committed bytes."
