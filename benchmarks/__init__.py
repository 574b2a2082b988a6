"""Runs mitlp-opt and its peers side by side. See docs/benchmarks.md."""
