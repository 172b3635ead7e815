# The linters, and the compiler of the sanitized build.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - clang-tools=22
  - clang=22
  - compiler-rt=22
  - ruff
  - mypy
