"""This package holds the benchmarks for single parts of the bot. docs/performance.md says how to run each."""
