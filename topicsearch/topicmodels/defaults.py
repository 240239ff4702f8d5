"""The default chain sizes, chain counts, sweeps and sparsity thresholds of `fit`."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

SWEEPS = 100
GAMMA = 0.05
STARTING_CONCENTRATION = 10.0  # Σα of the symmetric Dirichlet that a chain starts from
M_STEPS_AT = (0.4, 0.55, 0.7)  # shares of a chain's sweeps; θ and φ are averaged over those after the last
MIN_ANNEALED_TOKENS = 1_000_000  # Smaller corpora rank better without annealing.
ANNEALING_PRIOR_RATIO = 0.5  # Σγ in the first sweep, over the mean number of tokens in a topic
ANNEALED_FRACTION = 0.85  # of the sweeps before the first M-step
PILOT_DIVISORS = (16, 4)  # A large corpus starts from chains on these fractions of it.
MIN_PILOT_TOKENS = 500_000
MIN_SWEEPS = 40  # A chain this short has no pilots: they would improve its fit, but lower its ranking quality.
MAX_SAMPLED_TERMS = 50_000
MIN_WORD_COUNT = 0.15  # a word's expected count in a topic; what is smaller goes to the background

_MAX_CHAIN_TOPICS = 512
_TOKEN_BUDGET = 500_000  # tokens × chains of one size
_MAX_CHAINS = 4
_SWEEP_BUDGET = 35_000_000  # tokens × sweeps of one chain


def choose_chain_sizes(token_count: int) -> list[int]:
    largest = min(math.isqrt(token_count), _MAX_CHAIN_TOPICS)
    return [max(2, size) for size in (largest // 6, largest // 2, largest)]


def choose_chain_count(token_count: int) -> int:
    return max(1, min(round(_TOKEN_BUDGET / token_count), _MAX_CHAINS))


def choose_sweep_count(token_count: int) -> int:
    """Return the sweeps of the default ensemble. On a large corpus more sweeps improve the fit, but not the ranking."""
    return max(MIN_SWEEPS, min(round(_SWEEP_BUDGET / token_count), SWEEPS))


def compute_min_topic_count(lengths: np.ndarray) -> np.ndarray:
    """A topic's expected count in a document; what is smaller goes to the background."""
    return (lengths / 100).clip(max=0.5)
