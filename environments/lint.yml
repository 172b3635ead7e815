# The linters.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - clang-tools=22
  - clang=22
  - ruff
  - mypy
