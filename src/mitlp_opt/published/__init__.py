"""OR-Library and TSPLIB files as value instances whose objective is minus the published cost."""

from mitlp_opt.published.read import is_published, read_published

__all__ = ["is_published", "read_published"]
