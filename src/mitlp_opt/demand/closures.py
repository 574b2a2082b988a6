"""`close`, `move`, and facilities that are required or excluded, as limits on the open sites.

A facility that may close is a site like any other. So with c closures, k new sites and any number
of moves, as many sites are open as there are facilities, less c, plus k.
"""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Mask, where
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import counted
from mitlp_opt.instance.query import Query
from mitlp_opt.problem.rows import Row, counting_row


class Closures(NamedTuple):
    closing: int  # so many facilities close for good
    moves: int  # and up to so many more, each for a new site
    required: Mask  # by facility
    allowed: Mask

    @classmethod
    def of(cls, query: Query, required: Mask, allowed: Mask) -> "Closures":
        """The masks are by facility, as the query names them. The excluded are among the closed."""
        size, kept, shut = len(required), int(required.sum()), int((~allowed).sum())
        if not size and (query.close or query.move):
            raise InputError(
                f"`{'close' if query.close else 'move'}` needs existing facilities, and "
                + ("there are none." if query.existing else "`existing: false` leaves them out.")
            )
        moves = query.move or 0
        closing = max(0, shut - moves) if query.close is None else query.close
        if closing > size - kept:
            have = counted(size - kept, "existing facility") + " that may close" * bool(kept)
            raise InputError(f"close is {closing:,}, but the instance has {have}")
        if shut > closing + moves:
            limit = "close and move together are" if moves else "close is"
            raise InputError(
                f"{counted(shut, 'existing facility')} must close by `exclude`, but {limit} "
                f"{closing + moves:,}"
            )
        moves = min(moves, size - kept - closing)
        return cls(closing, moves, allowed if shut == closing + moves else required, allowed)

    def rows(self, candidates: int, k: int, exactly_k: bool) -> tuple[Row, ...]:
        """Beside the limit on all open sites. `k` is the new sites beyond those that move.

        Where that limit is exact, highs say it all, and searches keep to those more easily.
        """
        is_new = np.arange(candidates + len(self.allowed)) < candidates
        old, standing = where(~is_new), len(self.allowed) - self.closing
        is_open = (self.required != self.allowed).any()
        rows = []
        if is_open and not exactly_k:
            rows.append(counting_row("close", old, standing - self.moves, standing))
        elif is_open and self.closing and k + self.moves:
            rows.append(counting_row("close", old, high=standing))
        if self.moves and not exactly_k:
            rows.append(counting_row("move", np.union1d(where(is_new), old), low=standing))
        elif is_open and k + self.moves:
            rows.append(counting_row("move", where(is_new), high=k + self.moves))
        return tuple(rows)
