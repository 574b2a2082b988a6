"""What every reader of demand and places works with."""

from dataclasses import dataclass

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.positions import Points
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.ledger import Ledger, row_names
from mitlp_opt.sources.importing.options import Options
from mitlp_opt.sources.importing.streets import Streets
from mitlp_opt.tables.table import Table


@dataclass(frozen=True)
class Context:
    sources: Sources
    streets: Streets
    options: Options
    ledger: Ledger
    control: Control

    def leave_out_far(
        self, table: Table, far: Mask, points: Points, noun: str, usual_share: float
    ) -> None:
        """Account for rows away from the roads. More than the usual share is taken for a mistake.

        `points` are the positions that are far.
        """
        max_snap = self.options.max_snap
        why = f"over {max_snap:g} m from the roads"
        if far.all() or (far.mean() > usual_share and not self.options.clip):
            x, y = (table.written.get(name, name) for name in points.columns)
            named = points._replace(columns=(x, y)) if x != y else points
            cause = self.streets.frame.why_far(table, named, max_snap)
            way_on = "" if far.all() else " To keep only the others, add --clip."
            raise InputError(
                f"{table.label}: {int(far.sum()):,} of {counted(table.rows, noun)} are {why} "
                f"({row_names(table, far)}). {cause}{way_on}"
            )
        self.ledger.leave_out_rows(table, far, noun, why)
