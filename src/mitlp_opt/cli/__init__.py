"""The mitlp-opt command."""
