"""The options of `curve`, `explain` and `alternatives`."""

from mitlp_opt.cli.flags import Commands


def add_what_ifs(commands: Commands) -> None:
    pass
