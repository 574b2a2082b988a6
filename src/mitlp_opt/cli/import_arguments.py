"""The options of `import`."""

from mitlp_opt.cli.flags import Commands


def add_import(commands: Commands) -> None:
    pass
