"""Bonuses for documents that have a query's terms in the query's order, read from the token streams."""

from typing import NamedTuple

import numpy as np

from topicsearch.indexing.index import Index
from topicsearch.indexing.segments.reader import Segment
from topicsearch.indexing.segments.token_store import NO_TERM, TermWords, TokenArrays
from topicsearch.jit.decorators import force_inline, kernel
from topicsearch.jit.handles import Handle, create_handle
from topicsearch.jit.prefetching import PREFETCH_DISTANCE, SPAN_LENGTH, prefetch_span
from topicsearch.jit.simd import get_pointer, prefetch, select_branchless
from topicsearch.retrieval.execution.selection import select_segment_rows

_K1, _B = 1.2, 0.75
_OTHER_TERM, _QUERY_TERM = 1, 2  # The classes of words, in 2 bits each. A stop word has the class 0.


class PhraseWeights(NamedTuple):
    pair: float  # times the BM25 saturation of each adjacent pair, over the query's length
    phrase: float  # for a document with every pair of a query that has two or more
    title: float  # for a title whose terms are exactly the query's


class PhraseArrays(NamedTuple):
    """What the kernel reads of one segment."""

    tokens: TokenArrays
    term_words: TermWords
    word_classes: np.ndarray  # uint8, four words in each, for a query without terms
    title_field: int  # −1 if there is none
    first_row: int  # stored
    lengths: np.ndarray
    mean_length: float  # in the whole index
    weights: PhraseWeights


def create_phrase_scorers(index: Index, weights: PhraseWeights) -> list[Handle[PhraseArrays]]:
    """Return the first argument of `write_phrase_bonuses` for each segment."""
    mean_length = float(index.lengths.sum() / max(np.count_nonzero(index.lengths), 1))

    def create_scorer(segment: Segment) -> Handle[PhraseArrays]:
        tokens = segment.tokens
        class_bits = np.zeros((len(tokens.word_terms), 2), bool)
        class_bits[:, 0] = tokens.word_terms[:, 0] != NO_TERM
        classes, title_field = np.packbits(class_bits, bitorder="little"), tokens.get_field_id(index.title_field)
        words = tokens.arrays, tokens.term_words, classes
        return create_handle(
            PhraseArrays(*words, title_field, segment.rows.start, segment.lengths, mean_length, weights)
        )

    return list(map(create_scorer, index.segments))


class _QueryPairs(NamedTuple):
    """A query's distinct adjacent pairs, in linked lists by first term. Term indices and pair numbers start at 1."""

    terms: np.ndarray  # by position, the term index, or 0 for an unknown term
    term_repeats: np.ndarray  # by term index
    first_pairs: np.ndarray  # by term index
    next_pairs: np.ndarray  # by pair number, as are the following
    second_terms: np.ndarray
    pair_repeats: np.ndarray


@force_inline
def _find_pair(pairs: _QueryPairs, first_term: int, second_term: int) -> int:
    """Return the number of a pair of term indices, or 0."""
    pair = pairs.first_pairs[first_term]
    while pair and pairs.second_terms[pair] != second_term:
        pair = pairs.next_pairs[pair]
    return pair


@force_inline
def _index_query(sequence: np.ndarray, term_indices: np.ndarray, pairs: _QueryPairs) -> int:
    """Fill `term_indices` and `pairs`, which are zero, and return the number of distinct pairs."""
    pair_count, previous = 0, np.int64(0)
    for position, term in enumerate(sequence):
        if term != NO_TERM and not term_indices[term]:
            term_indices[term] = position + 1
        current = np.int64(term_indices[term] if term != NO_TERM else 0)
        pairs.terms[position] = current
        pairs.term_repeats[current] += current > 0
        if previous and current:
            if not _find_pair(pairs, previous, current):
                pair_count += 1
                pairs.next_pairs[pair_count], pairs.second_terms[pair_count] = pairs.first_pairs[previous], current
                pairs.first_pairs[previous] = pair_count
            pairs.pair_repeats[_find_pair(pairs, previous, current)] += 1
        previous = current
    return pair_count


@force_inline
def _mark_words(sequence: np.ndarray, term_words: TermWords, word_classes: np.ndarray) -> None:
    """Give the class `_QUERY_TERM` to each word that has a term of `sequence`."""
    for term in sequence:
        key = term_words.keys[term] if term != NO_TERM and term < len(term_words.keys) else -1
        if key >= 0:
            for word in term_words.words[term_words.starts[key] : term_words.starts[key + 1]]:
                shift = (word & 3) * 2
                word_classes[word >> 2] = word_classes[word >> 2] & ~(_OTHER_TERM << shift) | _QUERY_TERM << shift


@force_inline
def _read_value(
    tokens: TokenArrays,
    value: int,
    word_classes: np.ndarray,
    term_indices: np.ndarray,
    matches: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the term index of each query term in a value to `out`, and 0 for each run of other terms; return the size.

    Stop words are skipped. Of a compound word, such as IL-2, the parts come first. No branch depends on a word.
    `matches` is a buffer for each query word's id, below the number of other terms before it in the high 32 bits.
    """
    stream, classes, terms = get_pointer(tokens.stream, 0), get_pointer(word_classes, 0), get_pointer(out, 0)
    match_slots, match_count, other_count = get_pointer(matches, 0), np.int64(0), np.int64(0)
    for position in range(tokens.value_starts[value], tokens.value_starts[value + 1]):
        word = np.int64(stream[position])
        word_class = np.int64(classes[word >> 2]) >> (word & 3) * 2
        match_slots[match_count] = other_count << 32 | word
        other_count += word_class & 1
        match_count += word_class >> 1 & 1
    size, previous_count = 0, np.int64(0)
    for match in matches[:match_count]:
        terms[size] = 0
        size += match >> 32 != previous_count
        previous_count, word_terms = match >> 32, get_pointer(tokens.word_terms, (match & 0xFFFFFFFF) * 3)
        for column in (1, 2, 0):
            term = word_terms[column]
            term_index = select_branchless(term != NO_TERM, term_indices[np.uint32(max(term, 0))], 0)
            terms[size] = term_index
            size += term_index != 0
    terms[size] = 0
    return size + (other_count != previous_count)


@force_inline
def _count_pairs(terms: np.ndarray, pairs: _QueryPairs, pair_counts: np.ndarray) -> None:
    previous = np.uint32(0)
    for current in terms:
        if min(previous, current):
            pair_counts[_find_pair(pairs, previous, current)] += 1
        previous = current


@force_inline
def _is_query_sequence(terms: np.ndarray, pairs: _QueryPairs) -> bool:
    position = 0
    while position < min(len(terms), len(pairs.terms)) and terms[position] and terms[position] == pairs.terms[position]:
        position += 1
    return position > 0 and position == len(terms) and position == len(pairs.terms)


@kernel
def write_phrase_bonuses(
    scorer: Handle[PhraseArrays],
    sequence: np.ndarray,
    term_indices: np.ndarray,
    stored_rows: np.ndarray,
    bonuses: np.ndarray,
) -> None:
    """Write to `bonuses` the bonus of each of `stored_rows` that is in the segment. A pair never spans two fields.

    `sequence` has the query's stored term ids in order, with `NO_TERM` for an unknown one. `term_indices` is scratch
    space by stored term id, which is zero before and after.
    """
    segment = scorer.value
    indices, rows = select_segment_rows(stored_rows, segment.first_row, len(segment.lengths))
    if not len(rows):
        return
    weights = segment.weights
    tokens, table = segment.tokens, np.zeros((7, len(sequence) + 1), np.int64)
    pairs, pair_counts = _QueryPairs(table[0, :-1], table[1], table[2], table[3], table[4], table[5]), table[6]
    pair_count, query_length, total_pair_count, max_length = _index_query(sequence, term_indices, pairs), 0.0, 0, 0
    for index in range(len(sequence) + 1):
        query_length += np.sqrt(pairs.term_repeats[index])
        total_pair_count += pairs.pair_repeats[index]
    for row in rows:
        prefetch(segment.lengths, row)
        start = tokens.value_starts[tokens.row_starts[row]]
        max_length = max(max_length, tokens.value_starts[tokens.row_starts[row + 1]] - start)
        prefetch(tokens.stream, start)

    word_classes, matches = segment.word_classes.copy(), np.empty(max_length + 1, np.int64)
    _mark_words(sequence, segment.term_words, word_classes)
    buffer = np.empty(4 * max_length + 1, np.uint32)
    for index, row in enumerate(rows):
        next_value = tokens.row_starts[rows[min(index + PREFETCH_DISTANCE, len(rows) - 1)]]
        prefetch_span(tokens.stream, tokens.value_starts[next_value])
        prefetch_span(tokens.stream, tokens.value_starts[next_value] + SPAN_LENGTH)
        prefetch(tokens.value_fields, next_value)
        prefetch(tokens.value_is_searched, next_value)
        bonus, match_count = 0.0, 0
        for value in range(tokens.row_starts[row], tokens.row_starts[row + 1]):
            is_title = tokens.value_fields[value] == segment.title_field
            if tokens.value_is_searched[value] and (is_title or pair_count > 0):
                terms = buffer[: _read_value(tokens, value, word_classes, term_indices, matches, buffer)]
                _count_pairs(terms, pairs, pair_counts)
                if is_title and _is_query_sequence(terms, pairs):
                    bonus = weights.title
        saturation = _K1 * (1 - _B + _B * segment.lengths[row] / segment.mean_length)
        for pair in range(1, pair_count + 1):
            if pair_counts[pair]:
                pair_weight = weights.pair * np.sqrt(pairs.pair_repeats[pair]) / query_length
                bonus += pair_weight * pair_counts[pair] / (pair_counts[pair] + saturation)
                pair_counts[pair] = 0
                match_count += 1
        bonuses[indices[index]] = bonus + (
            weights.phrase if total_pair_count >= 2 and match_count == pair_count else 0.0
        )
    for term in sequence:
        term_indices[max(term, 0)] = 0
