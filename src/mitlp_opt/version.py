"""The version, which the build reads from here."""

__version__ = "0.4.0"

# Saved runs of studies and evaluations are keyed by this, so that a new release reuses them. Set it
# to the release's version only if that changes what a run means, such as the model's utilities.
RUNS_VERSION = "0.1.0"
