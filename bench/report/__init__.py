"""The report: runs the benchmarks, saves their samples, and draws RESULTS.md from the file."""
