# Makes benchmark data. Later builds of DuckDB lack the TPC-H and TPC-DS generators.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - python-duckdb=1.0
