#!/usr/bin/env bash
# Puts helm and kustomize into DIR, unless they are on PATH. It is for CI on Linux and macOS.
set -euo pipefail
folder=${1:?usage: install-renderers.sh DIR}
helm=v4.2.0
kustomize=v5.8.1
helm_site=${SETONCE_HELM_DOWNLOADS:-https://get.helm.sh}
kustomize_site=${SETONCE_KUSTOMIZE_DOWNLOADS:-https://github.com/kubernetes-sigs/kustomize/releases/download}

system=$(uname -s | tr '[:upper:]' '[:lower:]')
processor=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

get() { curl --fail --silent --show-error --location --connect-timeout 10 --max-time 300 "$1"; }

# provide PATH-IN-ARCHIVE ARCHIVE-URL CHECKSUMS-URL
provide() {
  local program=${1##*/} expected actual
  if command -v "$program" >/dev/null; then return; fi
  if get "$2" >"$scratch/archive" && expected=$(get "$3" | grep -F "${2##*/}") &&
    actual=$(openssl dgst -sha256 -r "$scratch/archive") && [[ ${actual%% *} == "${expected%% *}" ]]; then
    tar -xzf "$scratch/archive" -C "$scratch" "$1"
    mkdir -p "$folder"
    mv "$scratch/$1" "$folder/"
  else
    # Plain manifests need neither program, and setonce says so if one is needed.
    echo "$program was not installed: its download failed or has the wrong checksum." >&2
  fi
}

archive=$helm_site/helm-$helm-$system-$processor.tar.gz
provide "$system-$processor/helm" "$archive" "$archive.sha256sum"
release=$kustomize_site/kustomize%2F$kustomize
provide kustomize "$release/kustomize_${kustomize}_${system}_$processor.tar.gz" "$release/checksums.txt"
