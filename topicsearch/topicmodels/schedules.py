"""The schedule of a chain: the number of sweeps before each M-step."""

from itertools import pairwise
from typing import NamedTuple

from topicsearch.topicmodels import defaults


class Round(NamedTuple):
    """The sweeps before one M-step. The mean or the mode is taken over the `samples`."""

    burn_in: int
    samples: int

    def truncate(self, sweeps: int) -> Round:
        """Return the last `sweeps` of this round."""
        return Round(max(sweeps - self.samples, 0), min(self.samples, sweeps))


class Pilot(NamedTuple):
    """A short chain on 1 / `divisor` of the corpus, whose work equals `cost` sweeps of the whole."""

    divisor: int
    cost: int

    def list_round_lengths(self) -> list[int]:
        """Return the sweeps before each M-step: a half of them, and then two quarters."""
        quarter = self.cost * self.divisor // 4
        return [2 * quarter, quarter, quarter]


class Schedule(NamedTuple):
    rounds: list[Round]
    averaged: int  # the sweeps after the last round, which give θ and φ; with none, the last round's samples do


_TABLE_2 = [Round(10, 50)] * 4 + [Round(15, 100)] * 2 + [Round(20, 200)] * 2 + [Round(40, 500), Round(50, 700)]
PAPER_SWEEPS = sum(map(sum, _TABLE_2))
PAPER_CONCENTRATION = 2.0  # Σα of the paper's starting prior


def build_short_schedule(sweeps: int) -> Schedule:
    ends = sorted({int(share * sweeps) for share in defaults.M_STEPS_AT})
    lengths = [end - start for start, end in pairwise([0, *ends])]
    return Schedule([Round(length // 2, length - length // 2) for length in lengths], sweeps - ends[-1])


def plan_pilots(sweeps: int, token_count: int) -> list[Pilot]:
    """Share the first round of a short schedule of `sweeps` equally among the pilots and the whole corpus."""
    divisors = [divisor for divisor in defaults.PILOT_DIVISORS if token_count >= divisor * defaults.MIN_PILOT_TOKENS]
    cost = sum(build_short_schedule(sweeps).rounds[0]) // (len(divisors) + 1)
    return [Pilot(divisor, cost) for divisor in divisors] if sweeps > defaults.MIN_SWEEPS else []


def compute_annealing_factors(sweeps: int, token_count: int, topic_count: int, gamma_sum: float) -> list[float]:
    """Return the multiplier of γ for each annealed sweep, of the `sweeps` before the first M-step.

    Under a small γ the tokens of a term hold each other in their first topics, and the chain mixes slowly. The
    multiplier decays geometrically to 1 before the M-step, so every sample that is used is drawn under γ itself.
    """
    initial_factor = defaults.ANNEALING_PRIOR_RATIO * token_count / topic_count / gamma_sum
    if initial_factor <= 1:
        return []
    count = int(defaults.ANNEALED_FRACTION * sweeps)
    return [initial_factor ** (1 - sweep / count) for sweep in range(count)]


def build_paper_schedule(sweeps: int) -> Schedule:
    """Table 2, scaled to this many sweeps in all."""
    rounds, paper_sweeps, completed_sweeps = [], 0, 0
    for burn_in, samples in _TABLE_2:
        paper_sweeps += burn_in + samples
        if length := paper_sweeps * sweeps // PAPER_SWEEPS - completed_sweeps:
            discarded = length * burn_in // (burn_in + samples)
            rounds.append(Round(discarded, length - discarded))
            completed_sweeps += length
    return Schedule(rounds, 0)
