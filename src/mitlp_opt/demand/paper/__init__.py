"""The MITLP paper's model of utility."""
