"""`python -m mitlp_opt` is the same as `mitlp-opt`."""

from mitlp_opt.cli.main import program

raise SystemExit(program())
