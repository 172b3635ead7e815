# Sail, for benchmarks to race against.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - pysail
      - pyspark-client==4.1.*
