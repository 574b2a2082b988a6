"""What every reader of demand and places works with."""

from dataclasses import dataclass

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.control import Control
from mitlp_opt.instance.positions import Points, position_columns
from mitlp_opt.sources.importing.dirty_rows import UsableRows
from mitlp_opt.sources.importing.inputs import Sources
from mitlp_opt.sources.importing.ledger import Ledger
from mitlp_opt.sources.importing.options import ImportOptions
from mitlp_opt.sources.importing.streets import Streets
from mitlp_opt.tables.table import Table


@dataclass(frozen=True)
class Context:
    sources: Sources
    streets: Streets
    options: ImportOptions
    ledger: Ledger
    control: Control

    def position_columns(self, table: Table, prefix: str = "") -> tuple[str, str]:
        return position_columns(table, self.streets.frame.crs, prefix)

    def leave_out_unplaced(self, rows: UsableRows) -> Table:
        return rows.leave_out_blank("with no position", *self.position_columns(rows.table))

    def leave_out_far(self, rows: UsableRows, far: Mask, points: Points, cause: str = "") -> Table:
        """Leave out rows that are away from the roads. `points` are the positions that are."""
        table, max_snap = rows.table, self.options.max_snap

        def likely_cause() -> str:
            x, y = (table.written.get(name, name) for name in points.columns)
            named = points._replace(columns=(x, y)) if x != y else points
            return cause or self.streets.frame.why_far(table, named, max_snap)

        return rows.leave_out(far, f"over {max_snap:g} m from the roads", likely_cause)
