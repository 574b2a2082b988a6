"""The options of `check`."""

from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands


def add_check(commands: Commands) -> None:
    check = flags.add_command(commands, "check", "audit an instance without solving it")
    check.epilog = "Exit status: 0 if the instance loads, 2 for bad input or usage."
    flags.add_instance(check)
    flags.add_size(check)
    flags.add_constraints(check)
    flags.add_output(check, "also write the audit as .json, or the trips left out as .csv")
