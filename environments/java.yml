# Runs Apache Spark, for benchmarks to race against.
channels:
  - conda-forge
dependencies:
  - openjdk=17
