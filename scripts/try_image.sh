#!/usr/bin/env bash
# Builds and runs the Dockerfile with no Docker engine and no registry, on a Debian root in place
# of the CUDA base. Needs root, buildah and mmdebstrap.
#
#   scripts/try_image.sh WORK_FOLDER build [PYTHON_PREFIX]
#   scripts/try_image.sh WORK_FOLDER run [PROFILE or COMMAND...]
#
# The CUDA base has Python 3.12, and Debian has not. PYTHON_PREFIX is a folder with bin/python3, such
# as a conda environment, to put in the base. The container's folder is WORK_FOLDER/out.
set -euo pipefail
mkdir -p "${1:?name a work folder}/out"
work="$(realpath "$1")"
action="${2:?say build or run}"
shift 2
cd "$(dirname "$0")/.."

export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/storage" "$@"; }
cp /etc/ssl/certs/ca-certificates.crt "$work/host.crt"
certificates=(--volume "$work/host.crt:/host.crt:ro")

make_base() {
  mmdebstrap --variant=minbase bookworm "$work/root.tar"
  empty="$(buildah from scratch)"
  buildah add "$empty" "$work/root.tar" /
  if [ $# -gt 0 ]; then
    buildah add "$empty" "$1" /opt/python
  fi
  buildah config --env PATH=/opt/python/bin:/usr/sbin:/usr/bin:/sbin:/bin "$empty"
  buildah commit --rm "$empty" base
}

if [ "$action" = build ]; then
  buildah inspect --type image base > /dev/null 2>&1 || make_base "$@"
  printf '[global]\ncert = /host.crt\n' > "$work/pip.conf"
  buildah build --format docker --layers --pull-never --build-arg BASE=localhost/base \
    "${certificates[@]}" --volume "$work/pip.conf:/etc/pip.conf:ro" --tag depthprobe .
  exit
fi

container="$(buildah from --pull-never depthprobe)"
trap 'buildah rm "$container" > /dev/null' EXIT
passed=(--env SSL_CERT_FILE=/host.crt)
for name in $(compgen -e HF_HUB_ || true); do
  passed+=(--env "$name=${!name}")
done
# A user that the image does not know. `buildah run` ignores the entry point, so it is named.
chown 4321:4321 "$work/out"
buildah run --user 4321:4321 "${certificates[@]}" --volume "$work/out:/out" "${passed[@]}" \
  "$container" -- /bin/sh /opt/depthprobe/docker/entrypoint.sh "$@"
