"""The choice between the dense and the sparse sampler.

It depends on the model and the sizes alone, never on the thread count or the processor, so that a seed determines the
result.
"""

import numpy as np

from topicsearch.topicmodels import defaults
from topicsearch.topicmodels.sampling.sparse.sampler import is_within_limits

# Below this topic count the dense kernel is faster.
_MIN_SPARSE_TOPICS = 16
# Below this one it leads slightly. That repays its compilation only on a large corpus, and is lost on long documents,
# which converge much sooner from the sparse sampler's sequential initialisation.
_MAX_DENSE_TOPICS = 64
_MIN_DENSE_TOKENS = 150_000
_MAX_DENSE_TOKENS = min(defaults.PILOT_DIVISORS) * defaults.MIN_PILOT_TOKENS  # Only a sparse chain has pilots.
_MAX_DENSE_MEAN_LENGTH = 400
# With fixed φ the sparse kernel takes O(K) time for each distinct term, so terms must repeat.
_MIN_FOLD_IN_TOPICS = 128
_MIN_FOLD_IN_TOKENS = 10_000


def is_sparse_fit(lengths: np.ndarray, topic_count: int) -> bool:
    """Return whether a chain with shared word counts uses `SparseSampler` on documents of these `lengths`."""
    max_token_count = min(_MAX_DENSE_TOKENS, _MAX_DENSE_MEAN_LENGTH * np.count_nonzero(lengths))
    favours_dense = _MIN_DENSE_TOKENS <= lengths.sum() <= max_token_count
    min_topic_count = _MAX_DENSE_TOPICS if favours_dense else _MIN_SPARSE_TOPICS
    return topic_count >= min_topic_count and is_within_limits(lengths)


def is_sparse_fold_in(lengths: np.ndarray, topic_count: int) -> bool:
    """Return whether fold-in with fixed φ uses `SparseSampler` on documents of these `lengths`."""
    is_faster = topic_count >= _MIN_FOLD_IN_TOPICS and lengths.sum() >= _MIN_FOLD_IN_TOKENS
    return bool(is_faster) and is_within_limits(lengths)
