"""A count matrix expanded to a token stream for sampling."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

EXACT_TOKENS = 5_000
_SPAN_TOKENS = 1_000
_INDEPENDENT_ROUND_SIZE = 256


class TokenCorpus(NamedTuple):
    shape: tuple[int, int]
    rows: np.ndarray  # each document's row in the matrix; empty rows are left out
    starts: np.ndarray
    words: np.ndarray  # with one spare entry at the end
    rounds: np.ndarray  # the documents before which the dense sampler refreshes shared word counts
    term_frequencies: np.ndarray

    @property
    def token_count(self) -> int:
        return len(self.words) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, exact: bool = False) -> TokenCorpus:
        """With `exact`, word counts refresh after every token, whatever the size."""
        lengths = np.asarray(counts.sum(axis=1), np.int64).ravel()
        # Files often group documents by subject, and a round should be a fair sample.
        rows = np.random.default_rng(0).permutation(np.flatnonzero(lengths))
        shuffled = counts[rows]
        shuffled.sum_duplicates()
        words = np.repeat(
            np.append(shuffled.indices, 0).astype(np.uint32), np.append(shuffled.data, 1).astype(np.int64)
        )
        starts = np.concatenate([[0], np.cumsum(lengths[rows])])
        count = len(rows) if exact else _choose_round_count(len(rows), starts[-1])
        even_rounds = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1)))
        rounds = np.arange(len(starts)) if count == len(rows) else even_rounds
        return cls(counts.shape, rows, starts, words, rounds, shuffled.sum(axis=0).astype(np.int64))

    def select_prefix(self, token_count: int) -> TokenCorpus:
        """Return the first documents that together have `token_count` tokens, which are a random sample."""
        count = int(np.searchsorted(self.starts, token_count))
        words, rounds = self.words[: self.starts[count] + 1], np.append(self.rounds[self.rounds < count], count)
        frequencies = np.bincount(words[:-1], minlength=self.shape[1])
        return TokenCorpus(self.shape, self.rows[:count], self.starts[: count + 1], words, rounds, frequencies)

    def with_independent_rounds(self) -> TokenCorpus:
        """Return the corpus with large rounds, for documents that share no word counts."""
        return self._replace(rounds=np.append(np.arange(0, len(self.rows), _INDEPENDENT_ROUND_SIZE), len(self.rows)))

    def split_spans(self) -> np.ndarray:
        """Rounds × spans × the first document and the stop: the pieces of work that threads claim.

        Long documents come first, so that none is left running alone at a round's end, and empty spans last.
        """
        edges, count = self.starts[self.rounds], self.token_count // len(self.rounds) // _SPAN_TOKENS + 1
        cuts = np.searchsorted(self.starts, np.linspace(edges[:-1], edges[1:], count + 1, axis=1))
        order = np.argsort(-np.diff(self.starts[cuts]) // _SPAN_TOKENS, axis=1, kind="stable")
        return np.ascontiguousarray(np.stack([np.take_along_axis(cuts, order + end, 1) for end in (0, 1)], axis=-1))


def _choose_round_count(document_count: int, token_count: int) -> int:
    """How often a sweep refreshes the word counts. Once for each document is exact."""
    if token_count <= EXACT_TOKENS:
        return document_count
    if token_count <= 1_000_000:
        return min(32, document_count)
    # Enough documents to keep every thread's slots full, and few enough that their θ fits in memory.
    return max(min(document_count // 200, 32), document_count // 8192, min(4, document_count))
