# Sourced by ./run: makes conda-forge environments on demand.

# Prints the folder of environment $1, creating it from the file $2 if that file is new or has changed.
environment() {
  local prefix=${HEARTH_ENVIRONMENTS:-$root/.env}/$1 spec=$2 tool
  if ! cmp -s "$spec" "$prefix/.spec"; then
    tool=$(type -P micromamba mamba conda | head -n 1) || true
    if [[ -z $tool ]]; then
      echo "Hearth needs micromamba, mamba or conda on PATH. See https://mamba.readthedocs.io to install one." >&2
      return 1
    fi
    echo "Fetching the $1 environment into $prefix" >&2
    rm -rf "$prefix"
    "$tool" env create --yes --quiet --prefix "$prefix" --file "$spec" >&2 || return 1
    # conda-forge gives Clang this path unquoted, which breaks on a space.
    find "$prefix/bin" -name '*-gnu.cfg' -exec sed -i 's|^--sysroot=/.*|"&"|' {} +
    cp "$spec" "$prefix/.spec"
  fi
  echo "$prefix"
}
