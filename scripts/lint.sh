#!/usr/bin/env bash
# Usage: lint.sh BUILD_DIR TEST_ENVIRONMENT [PATH...]. Checks the given paths, or the whole project.
set -euo pipefail
build_dir=$1 clients=$2
shift 2
mapfile -t files < <(git ls-files --cached --others --exclude-standard -- "$@")
matching() { printf '%s\n' "${files[@]}" | { grep -E "$1" || true; }; }
each() { xargs --no-run-if-empty --delimiter='\n' "$@"; }

matching '\.(cc|h)$' | each clang-format --dry-run --Werror
matching '\.py$' | each ruff check --quiet
matching '\.py$' | each ruff format --check --quiet
matching '^(bench|scripts)/.*\.py$' | each python -m mypy --python-executable "$clients/bin/python"
python scripts/precompile_for_lint.py "$build_dir"
matching '\.cc$' | each -P "$(nproc)" -n 1 clang-tidy --quiet -p "$build_dir" 2> >(grep -v ' generated\.$' >&2)
echo "Lint is clean."
