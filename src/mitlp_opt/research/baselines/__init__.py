"""Other ways to predict where facilities open. The names here are the public ones."""

from mitlp_opt.research.baselines.evidence import CheckinLog, Evidence, Unsupported
from mitlp_opt.research.baselines.registry import BASELINES, GRIDS
from mitlp_opt.research.baselines.serm import next_checkin_accuracy

__all__ = ["BASELINES", "GRIDS", "CheckinLog", "Evidence", "Unsupported", "next_checkin_accuracy"]
