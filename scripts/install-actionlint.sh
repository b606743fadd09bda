#!/usr/bin/env bash
# Installs actionlint from conda-forge into .cache/actionlint, where the system tests look for it unless ACTIONLINT names another.
set -euo pipefail
prefix="$(cd "$(dirname "$0")/.." && pwd)/.cache/actionlint"

if [ -n "${ACTIONLINT:-}" ] || [ -x "$prefix/bin/actionlint" ]; then exit 0; fi
if ! command -v micromamba >/dev/null; then
  echo 'Install micromamba, or set ACTIONLINT to the path of an actionlint program.' >&2
  exit 1
fi
micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'actionlint=1.7' shellcheck
