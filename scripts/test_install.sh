#!/usr/bin/env bash
# Installs ruledx outside the checkout, from a wheel and from a git URL, and runs it in an empty folder.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$repo/.venv/bin/python" -m venv "$scratch/env"
pip() { "$scratch/env/bin/python" -m pip --quiet "$@"; }

install_and_run() {
  pip install --constraint "$repo/constraints.txt" "$1"
  cd "$(mktemp -d "$scratch/empty.XXXXXX")"
  env -u RULEDX_MODEL "$scratch/env/bin/ruledx" run --out run >/dev/null
  test -s run/report.html
  pip uninstall --yes ruledx
  echo "ruledx run works when installed from $2"
}

pip wheel --no-deps --wheel-dir "$scratch" "$repo"
install_and_run "$scratch"/ruledx-*.whl "a wheel"
install_and_run "git+file://$repo" "a git URL"
