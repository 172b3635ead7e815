# The clients and servers that tests and benchmarks run against.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pyspark=4.1
  - grpcio
  - grpcio-status
  - googleapis-common-protos
  - zstandard
  - pandas<3
  - pyarrow
  - python-duckdb=1.5
  - pytest
  - mysql-server
  - mysql-client
  - postgresql
  - minio-server
  - pyyaml
  - kubernetes-helm
  - docker-compose
  - bubblewrap
