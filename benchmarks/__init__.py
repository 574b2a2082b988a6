"""Runs mitlp-opt and its peers side by side. See benchmarks/README.md."""
