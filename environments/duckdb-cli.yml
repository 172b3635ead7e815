# DuckDB's command line, for benchmarks to race against.
channels:
  - conda-forge
dependencies:
  - duckdb-cli=1.5
