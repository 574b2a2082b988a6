"""The command line. Nothing heavy is imported here, so that `--help` is instant."""

from pathlib import Path

from mitlp_opt.cli import flags
from mitlp_opt.cli.check_arguments import add_check
from mitlp_opt.cli.evaluate_arguments import add_evaluate
from mitlp_opt.cli.flags import Parser
from mitlp_opt.cli.import_arguments import add_import
from mitlp_opt.cli.learn_arguments import add_learn
from mitlp_opt.cli.what_if_arguments import add_what_ifs
from mitlp_opt.core.defaults import METHODS
from mitlp_opt.problem.switches import BUILDING, QUERYING
from mitlp_opt.version import __version__

PROGRAM = "mitlp-opt"


def make_parser() -> Parser:
    parser = Parser(
        prog=PROGRAM,
        description="Choose k capacity-limited sites on a road network, with proved bounds.",
        epilog="Exit status: 0 with a plan, 1 without one, 2 for bad input or usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    solve = flags.add_command(commands, "solve", "choose sites and assign customers to them")
    flags.add_instance(solve)
    solve.add_argument(
        "--method", default="exact", metavar="M", help=f"{', '.join(METHODS)} (default: exact)"
    )
    flags.add_size(solve)
    flags.add_constraints(solve)
    flags.add_limits(solve)
    flags.add_method_options(solve)
    flags.add_plan_output(solve)

    gap = flags.add_command(commands, "gap", "hold every method against the best proved bound")
    gap.add_argument("instances", nargs="+", type=Path, metavar="INSTANCE")
    flags.add_loading(gap)
    gap.add_argument(
        "--methods",
        "--method",
        type=flags.name_list,
        action="extend",
        metavar="M,M",
        help=f"of {', '.join(METHODS)} (default: all that can run)",
    )
    flags.add_size(gap, several=True)
    flags.add_constraints(gap)
    flags.add_limits(gap)
    flags.add_method_options(gap)
    flags.add_output(gap, "also write the rows as .json or .csv")

    score = flags.add_command(commands, "score", "hold a choice of your own against the bound")
    flags.add_instance(score)
    flags.add_ids(score, "--sites", "the sites to open", required=True)
    flags.add_constraints(score)
    flags.add_limits(score)
    flags.add_plan_output(score)

    export = flags.add_command(commands, "export", "write the plain MIP for another solver")
    flags.add_instance(export)
    export.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .lp or .mps")
    flags.add_size(export)
    flags.add_constraints(export)

    add_what_ifs(commands)
    add_import(commands)
    add_check(commands)
    _add_forest(commands.add_parser("forest", help="build, query or show a CLSTC-forest"))
    _add_generate(flags.add_command(commands, "generate", "write a synthetic city"))
    _add_study(flags.add_command(commands, "study", "run a grid of methods and measure their gaps"))
    add_learn(commands)
    add_evaluate(commands)
    return parser


def _add_forest(forest: Parser) -> None:
    commands = forest.add_subparsers(required=True, metavar="COMMAND")
    build = flags.add_command(commands, "build", "build a forest and save it", "forest_")
    flags.add_instance(build)
    build.add_argument("--out", type=Path, required=True, metavar="FOREST", help="where to save it")
    _add_forest_options(build)

    query = flags.add_command(commands, "query", "answer any k from a saved forest", "forest_")
    query.add_argument("forest", type=Path, metavar="FOREST", help="as saved by `forest build`")
    flags.add_instance(query)
    query.add_argument("-k", type=int, metavar="N", help="open exactly N sites")
    flags.add_switches(query, QUERYING)
    flags.add_plan_output(query)

    show = flags.add_command(
        commands, "show", "print a forest's statistics, and small trees", "forest_"
    )
    flags.add_instance(show, "an instance, or a saved forest")
    _add_forest_options(show)


def _add_forest_options(parser: Parser) -> None:
    parser.add_argument("--exact", action="store_true", help="assign optimally, as forest-exact")
    flags.add_switches(parser, BUILDING)
    flags.add_constraints(parser, for_forest=True)
    flags.add_json(parser)


def _add_generate(parser: Parser) -> None:
    parser.add_argument("preset", nargs="?", default="small", help="(default: small)")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--out", type=Path, metavar="FOLDER", help="where to write the city")
    goal.add_argument("--list", action="store_true", help="list the presets")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    flags.add_json(parser)
    sizes = parser.add_argument_group("changes to the preset")
    sizes.add_argument("-k", type=int, metavar="N", help="the query's default k")
    sizes.add_argument("--category", metavar="C", help="the query's default category")
    for name in ("nodes", "roads", "customers", "friendships", "checkins", "sites", "capacity"):
        sizes.add_argument(f"--{name}", type=int, metavar="N")
    sizes.add_argument("--rivals", type=int, metavar="N", help="in each category")
    sizes.add_argument("--trip-length", type=float, metavar="METRES", help="the median")
    sizes.add_argument("--spacing", type=float, metavar="METRES", help="between nodes")
    sizes.add_argument("--one-way", type=float, metavar="SHARE", help="of side streets")


def _add_study(parser: Parser) -> None:
    add = parser.add_argument
    add("spec", type=Path, metavar="SPEC", help="a JSON file, such as studies/quick.json")
    add("--out", type=Path, metavar="DIR", help="where to save and resume (default: SPEC-study)")
    add("--workers", type=int, metavar="N", help="local processes (default: one a core)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")
    add("--retry-failed", action="store_true", help="repeat the saved runs that failed")
    flags.add_json(parser)
