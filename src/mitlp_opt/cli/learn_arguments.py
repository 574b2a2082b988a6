"""The options of `learn`, and those that `evaluate` shares with it."""

from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands, Parser
from mitlp_opt.research.learning import defaults

# What `add_search` adds, as keywords of the library.
SEARCH = ("trials", "folds", "population", "brands", "radius", "gap", "effort", "seed")
WORKERS = ("workers", "scheduler")


def add_learn(commands: Commands) -> None:
    learn = flags.add_command(commands, "learn", "fit the weights to the existing facilities")
    learn.epilog = "Exit status: 0, or 1 if no trial finished, or 2 for bad input or usage."
    flags.add_instance(learn, "a city with facilities")
    add = learn.add_argument
    add("--category", metavar="C", help="the kind of facility")
    add("-k", "--k", type=int, metavar="N", help="sites to predict in each fold")
    add("--method", choices=defaults.PREDICTORS, help="what predicts (default: exact)")
    add("--protocol", choices=defaults.PROTOCOLS, help="what a trial may see (default: held-out)")
    add("--min-spacing", type=float, metavar="METRES", help="between the predicted sites")
    add("--time-limit", type=float, metavar="S", help="keep the best trial by then (default: none)")
    add_search(learn, defaults.TRIALS, defaults.FOLDS)
    flags.add_output(learn, "write the settings (.json), a plot (.png) or the trials (.csv)")


def add_search(parser: Parser, trials: int, folds: int) -> None:
    group = parser.add_argument_group("the search for the weights")
    for flag, default, meaning in (
        ("--trials", trials, "sets of weights to try"),
        ("--folds", folds, "parts of the facilities, each hidden in turn"),
        ("--population", defaults.POPULATION, "trials in a generation, which run side by side"),
        ("--brands", defaults.BRANDS, "brands with a weight of their own"),
        ("--effort", defaults.EFFORT, "steps that exact may take after its first plan"),
        ("--seed", 0, "for the splits and the search"),
    ):
        group.add_argument(flag, type=int, metavar="N", help=f"{meaning} (default: {default})")
    add = group.add_argument
    add("--gap", type=float, metavar="G", help=f"at which exact stops (default: {defaults.GAP:g})")
    add(
        "--radius",
        type=float,
        metavar="METRES",
        help=f"of a hit (default: {defaults.HIT_RADIUS:g})",
    )
    add("--workers", type=int, metavar="N", help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
