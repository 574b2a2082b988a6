"""What methods do under each allocation: one interface, and one registry."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from importlib import import_module

from mitlp_opt.core.arrays import Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.findings import Finding
from mitlp_opt.methods.mip.formulation import Formulation, gather
from mitlp_opt.methods.registry import Method
from mitlp_opt.problem.problem import Assignment, Options, Outcome, Plan, Problem, Today
from mitlp_opt.problem.scorer import objective_of

# By the name of an `Allocation`: a module of `methods`, which is imported on use, and its class.
ALLOCATORS = {
    "split": ("split", "SplitAllocator"),
    "floor": ("floors", "FloorAllocator"),
    "whole": ("whole.allocator", "WholeAllocator"),
    "bays": ("bays.allocator", "BayAllocator"),
    "market": ("market.allocator", "MarketAllocator"),
    "served": ("served.allocator", "ServedAllocator"),
}


class Allocator(ABC):
    """Where a call takes `sites`, they are all that are open, the existing facilities included."""

    @abstractmethod
    def solve(
        self, method: Method, problem: Problem, options: Options, control: Control
    ) -> Outcome:
        """Choose sites by `method`, and assign their customers."""

    @abstractmethod
    def today(self, problem: Problem, control: Control) -> Today:
        """For a goal in travel."""

    @abstractmethod
    def assign(
        self, problem: Problem, sites: Indices, seconds: float, control: Control
    ) -> tuple[Assignment, tuple[Finding, ...]]:
        """The best that is found, which may serve too few. A search may take `seconds`."""

    @abstractmethod
    def allocate(
        self, problem: Problem, sites: Indices, seconds: float, options: Options, control: Control
    ) -> Outcome:
        """The best plan of `sites`, with a warning if it is unproved, or why they have none."""

    @abstractmethod
    def assign_quickly(self, problem: Problem, sites: Indices, control: Control) -> Assignment:
        """For one trial of a bisection. It may serve too few where another would not."""

    @abstractmethod
    def value_of(self, problem: Problem, sites: Indices, control: Control) -> float:
        """Their objective under a goal in travel, whatever the rules; -inf if they fall short."""

    @abstractmethod
    def alone(self, problem: Problem, site: Indices, control: Control) -> Plan:
        """One site with those whom it would serve if no other were open, whatever the rules."""

    def formulate(self, problem: Problem, control: Control) -> Formulation:
        """For `mip` and `export`."""
        return gather(problem, control)


def allocator_of(problem: Problem) -> Allocator:
    module, name = ALLOCATORS[problem.allocation.name]
    allocator: Allocator = getattr(import_module(f"mitlp_opt.methods.{module}"), name)()
    return allocator


def with_before(problem: Problem, control: Control) -> Problem:
    """The problem with its `today` worked out. The paper's model has none."""
    if problem.today is not None or not problem.goal.is_by_travel:
        return problem
    return replace(problem, today=allocator_of(problem).today(problem, control))


def value_if_enough(problem: Problem, plan: Plan | None) -> float:
    if plan is None or not problem.is_enough(plan.assignment):
        return -math.inf
    return -math.inf if problem.allocation.underused(problem, plan) else objective_of(problem, plan)
