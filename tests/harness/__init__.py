"""What tests and benchmarks share: real clusters, real database servers and the SQL test runner."""
