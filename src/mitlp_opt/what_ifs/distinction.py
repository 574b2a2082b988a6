"""When a plan counts as different from an earlier one."""

import numpy as np

from mitlp_opt.arrays import Floats, Indices, Mask, where
from mitlp_opt.io.names import counted


class Distinction:
    """A plan must give up `differ` sites of the earlier one: open none within `radius` of them.

    At 1 site and no radius it is *plain*, and any other set of sites differs, even a larger one.
    """

    def __init__(self, differ: int, radius: float, xy: Floats | None) -> None:
        self.differ, self.radius = differ, radius
        self.is_plain = differ == 1 and not radius
        self._xy = xy if radius else None
        self._around: dict[int, Indices] = {}

    def around(self, site: int) -> Indices:
        """The sites that count as the same, itself among them."""
        if site not in self._around:
            near = [site] if self._xy is None else where(self._is_near(self._xy - self._xy[site]))
            self._around[site] = np.array(near, np.int32)
        return self._around[site]

    def kept(self, earlier: Indices, sites: Indices) -> Mask:
        """Which of `earlier` are not given up by a plan of `sites`."""
        if self._xy is None:
            return np.isin(earlier, sites)
        return np.asarray(self._is_near(self._xy[sites] - self._xy[earlier, None]).any(axis=1))

    def separates(self, earlier: Indices, sites: Indices) -> bool:
        given_up = int(np.count_nonzero(~self.kept(earlier, sites)))
        return given_up >= self.differ or (self.is_plain and len(sites) != len(earlier))

    def __str__(self) -> str:
        if self.is_plain:
            return "Each plan is a different set of sites."
        rule = f"Each plan gives up at least {counted(self.differ, 'site')} of every plan before it"
        if not self.radius:
            return f"{rule}."
        return f"{rule}. A site counts as given up only if none opens within {self.radius:,g} m."

    def _is_near(self, offset: Floats) -> Mask:
        return np.asarray(np.hypot(offset[..., 0], offset[..., 1]) <= self.radius)
