"""The options of `evaluate`."""

from pathlib import Path

from mitlp_opt.cli import flags
from mitlp_opt.cli.flags import Commands
from mitlp_opt.cli.learn_arguments import add_search
from mitlp_opt.research.evaluation import defaults
from mitlp_opt.research.learning.defaults import PROTOCOLS


def add_evaluate(commands: Commands) -> None:
    parser = flags.add_command(commands, "evaluate", "test how well methods predict facilities")
    parser.epilog = "Exit status: 0, or 1 if nothing was predicted, or 2 for bad input or usage."
    flags.add_instance(parser, "a city with facilities")
    add = parser.add_argument
    for names, metavar, meaning in (
        (("--category", "--categories"), "C,C", "kinds of facility (default: the query's)"),
        (
            ("--protocols", "--protocol"),
            "P,P",
            f"of {', '.join(PROTOCOLS)} (default: all that can run)",
        ),
        (("--methods", "--method"), "M,M", f"of {', '.join(defaults.METHODS)} (default: all)"),
    ):
        add(*names, type=flags.name_list, action="extend", metavar=metavar, help=meaning)
    sizes = f"sites to predict (default: {','.join(map(str, defaults.SIZES))} as facilities allow)"
    add("-k", "--k", type=flags.number_list, action="extend", metavar="N,N", help=sizes)
    add("--repeats", type=int, metavar="N", help=f"random splits (default: {defaults.REPEATS})")
    share = f"of the facilities, hidden for the test (default: {defaults.TEST_SHARE})"
    add("--test-share", type=float, metavar="SHARE", help=share)
    add("--no-ablations", dest="ablations", action="store_false", help="leave every feature in")
    add("--share-weights", action="store_true", help="learn once for both exact and forest")
    add("--resume", type=Path, metavar="DIR", help="save finished jobs here, and reuse them")
    add_search(parser, defaults.TRIALS, defaults.FOLDS)
    flags.add_output(parser, "write everything (.json), the rows (.csv) or their plot (.png)")
    add("--ablation-out", type=Path, metavar="FILE", help="write the ablations (.csv or .png)")
    add("--map", type=Path, metavar="FILE", help="draw the first prediction and the truth (.png)")
