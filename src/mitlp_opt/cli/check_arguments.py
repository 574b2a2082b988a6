"""The options of `check`."""

from mitlp_opt.cli.flags import Commands


def add_check(commands: Commands) -> None:
    pass
