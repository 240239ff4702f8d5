"""Pruned top-k search, compared with an exhaustive dense reference implementation."""

import itertools
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topicsearch as ts
from topicsearch.retrieval.execution.executor import execute_batch
from topicsearch.retrieval.execution.query_batch import QueryBatch
from topicsearch.retrieval.execution.top_k import TILE_SIZE, BatchResults
from topicsearch.retrieval.feedback import expansion
from topicsearch.retrieval.model_store import segment_part
from topicsearch.retrieval.model_store.bound_tables import TableSizes

VOCABULARY_SIZE = 2500


def generate_documents(document_count, rng):
    topics = rng.dirichlet(0.02 + 30 / np.arange(1, VOCABULARY_SIZE + 1) ** 1.3, size=12)
    lengths = rng.choice([0, 1, 2, 10, 60, 400], size=document_count, p=[0.02, 0.05, 0.05, 0.38, 0.45, 0.05])
    texts = []
    for length in lengths:
        words = rng.choice(VOCABULARY_SIZE, length, p=rng.dirichlet(np.full(12, 0.1)) @ topics)
        texts.append(" ".join(f"w{word}" for word in words))
    texts[100:140] = [texts[int(np.argmax(lengths == 10))]] * 40  # ties
    texts[7] = "w3 " * 3000
    texts[8] = " ".join(f"w{word}" for word in range(VOCABULARY_SIZE))
    return [
        {"id": f"d{number}", "text": text} for number, text in zip(rng.permutation(document_count), texts, strict=True)
    ]


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    directory = tmp_path_factory.mktemp("exact") / "index"
    ts.build_index(generate_documents(3000, np.random.default_rng(0)), directory, stemmer="none")
    with pytest.MonkeyPatch.context() as patch:
        # Small tables, so that queries use fine, coarse and block bounds.
        patch.setattr(segment_part, "SECONDARY_TABLE_SIZES", TableSizes(64, 150))
        ts.fit(directory, num_topics=[7, 40], chains=2, sweeps=20)
    return ts.Searcher(directory)


@pytest.fixture(scope="module")
def segmented_searcher(tmp_path_factory):
    """An index whose later segments have enough tiles to prune, with deleted documents and an added segment."""
    directory, rng = tmp_path_factory.mktemp("segmented") / "index", np.random.default_rng(2)
    documents = generate_documents(9000, rng)
    ts.build_index(documents[:8700], directory, stemmer="none", segment_size=3500)
    with pytest.MonkeyPatch.context() as patch:
        for name in "DEFAULT_TABLE_SIZES", "SECONDARY_TABLE_SIZES":
            patch.setattr(segment_part, name, TableSizes(64, 150))
        ts.fit(directory, num_topics=[7, 40], chains=1, sweeps=20)
        ts.add(directory, documents[8700:])
    return ts.Searcher(ts.delete(directory, [document["id"] for document in documents[::50]]))


def compute_reference_scores(searcher, words, ranker, mu=1000, lambda_=0.7, k1=0.9, b=0.4):
    """Return the score of every row, or −∞ for a row that the ranker must not return."""
    index = searcher.index
    term_ids = [index.vocabulary.index(word) for word in words]
    tf, lengths = index.counts[:, term_ids].toarray(), index.counts.sum(axis=1)[:, None]
    if ranker == "bm25":
        document_count, df = np.count_nonzero(lengths), np.count_nonzero(tf, axis=0)
        saturated = np.divide(
            tf, tf + k1 * (1 - b + b * lengths / (lengths.sum() / document_count)), out=np.zeros(tf.shape), where=tf > 0
        )
        return np.where(tf.any(axis=1), saturated @ np.log(1 + (document_count - df + 0.5) / (df + 0.5)), -np.inf)
    probabilities = (tf + mu * tf.sum(axis=0) / lengths.sum()) / (lengths + mu)
    if ranker == "topic":
        probabilities = lambda_ * probabilities + (1 - lambda_) * searcher.model.theta @ searcher.model.phi[:, term_ids]
    return np.where(lengths[:, 0] > 0, np.log(probabilities).sum(axis=1), -np.inf)


def assert_matches_reference(searcher, words, k, ranker, **settings):
    expected = compute_reference_scores(searcher, words, ranker, **settings)
    hits = searcher.search(" ".join(words), k, ranker=ranker, **settings)
    tolerance = 1e-6 * len(words) if ranker == "topic" else 1e-10 * len(words)
    assert len(set(hits.docids)) == len(hits) == min(k, np.isfinite(expected).sum())
    np.testing.assert_allclose(hits.scores, expected[hits.rows], rtol=0, atol=tolerance)
    np.testing.assert_allclose(hits.scores, np.sort(expected)[::-1][: len(hits)], rtol=0, atol=tolerance)
    sort_keys = list(zip(-hits.scores, hits.docids, strict=True))
    assert sort_keys == sorted(sort_keys)


query_words = st.one_of(st.integers(0, 30), st.integers(0, 300), st.integers(0, VOCABULARY_SIZE - 1)).map("w{}".format)
queries = st.lists(query_words, min_size=1, max_size=40)
depths = st.sampled_from([1, 2, 10, 100, 1000, 1499, 5000])


@pytest.mark.parametrize("ranker", ["topic", "ql", "bm25"])
@given(words=queries, hits=depths)
def test_default_parameters_match_reference(searcher, ranker, words, hits):
    assert_matches_reference(searcher, words, hits, ranker)


@given(queries, depths, st.sampled_from([0.001, 1, 300, 1000, 3000, 1e9]), st.sampled_from([0, 0.3, 0.7, 0.9, 1]))
def test_mu_and_lambda_match_reference(searcher, words, hits, mu, lambda_):
    assert_matches_reference(searcher, words, hits, "topic", mu=mu, lambda_=lambda_)
    assert_matches_reference(searcher, words, hits, "ql", mu=mu)


@pytest.mark.parametrize("settings", [{}, {"mu": 300, "lambda_": 0.3}], ids=str)
def test_screened_long_queries_match_reference(searcher, settings):
    rng, screened_count = np.random.default_rng(1), 0
    for term_count, k in itertools.product([33, 60, 200], [1, 10, 100]):
        words = [f"w{number}" for number in rng.choice(600, term_count, replace=False)]
        (scores := searcher._context.scratch.buffers.scores).fill(0)
        assert_matches_reference(searcher, words, k, "topic", **settings)
        screened_count += np.isneginf(scores).any()
    assert screened_count >= 3


# With mu = 1e9 and lambda_ = 1, all scores tie within the rounding margin, so no document can be pruned.
@pytest.mark.parametrize(
    ("mu", "lambda_"),
    [pair for pair in itertools.product([0.001, 30, 1000, 1e9], [0, 0.3, 0.7, 1]) if pair != (1e9, 1)],
)
def test_bounds_prune_majority_and_are_upper_bounds(searcher, mu, lambda_):
    pruned_fractions = []
    scratch, (documents, _, _) = searcher._context.scratch.buffers, searcher.model.layouts[0]
    for term in (f"w{number}" for number in (0, 3, 20, 60, 100, 150, 200, 900)):
        searcher.search(term, 1, ranker="topic", mu=mu, lambda_=lambda_)
        unscored = np.isfinite(bounds := scratch.bounds[: len(documents.segment_rows)])
        assert unscored.any()  # Scoring a document overwrites its bound with −∞.
        scores = compute_reference_scores(searcher, [term], "topic", mu, lambda_)[documents.segment_rows]
        assert (bounds >= scores)[unscored].all()
        pruned_fractions.append(unscored.mean())
    assert np.mean(pruned_fractions) > 0.5


@given(st.lists(query_words, min_size=1, max_size=18), st.sampled_from([1, 10, 300]), st.sampled_from([1, 0.5, 0.02]))
def test_tile_pruning_is_exact_under_any_mask(segmented_searcher, words, hits, density):
    searcher, index = segmented_searcher, segmented_searcher.index
    mask = np.random.default_rng(0).random(len(index.lengths)) < density
    for ranker in "topic", "topic-plus":
        query = searcher.search(" ".join(words), ranker=ranker).query._replace(rescorer=None)
        query = query._replace(mask=index.rows.scatter_to_stored(mask) if density < 1 else None)
        allowed_rows = np.flatnonzero(mask & (index.lengths > 0))
        expected = np.sort(searcher.get_ranker(ranker).score_rows(query, allowed_rows))[::-1][:hits]
        ((rows, scores),) = execute_batch(searcher.get_ranker(ranker), [query], hits)
        assert mask[rows].all() and list(scores) == list(expected)


@pytest.mark.parametrize("ranker", ["topic", "topic-plus"])
def test_later_segments_skip_tiles(segmented_searcher, ranker):
    searcher, skipped_fractions = segmented_searcher, []
    bounds, ranker = searcher._context.scratch.buffers.bounds, searcher.get_ranker(ranker)
    for term in "w20", "w100", "w300", "w900":
        query, results = searcher.search(term).query, BatchResults.allocate(1, 1)
        terms = searcher.index.terms.to_stored(query.term_ids), query.weights
        batch = QueryBatch(*terms, ranker.get_term_statistics(query.term_ids), np.array([1]))
        for segment in searcher._context.segments[:2]:
            bounds.fill(np.nan)
            ranker.search(segment, batch, query, np.zeros(0, np.uint8), results)
        tiles = bounds[: len(segment.stored_rows) // TILE_SIZE * TILE_SIZE].reshape(-1, TILE_SIZE)
        skipped_fractions.append(np.isnan(tiles).any(axis=1).mean())
    assert np.mean(skipped_fractions) > 0.5


def test_mu_and_lambda_match_reference_after_add_and_delete(searcher, tmp_path):
    directory = shutil.copytree(searcher.index.path, tmp_path / "index")
    ts.add(directory, [{"id": f"new{number}", "text": f"w20 w100 w900 w{number} " * 40} for number in range(300)])
    updated_searcher = ts.Searcher(ts.delete(directory, searcher.index.doc_ids[7]))
    for mu, lambda_ in itertools.product([1, 300, 3000], [0, 0.5, 1]):
        for words in ["w3"], ["w20"], ["w100", "w3", "w5"], ["w900", "w20", "w1", "w150"]:
            assert_matches_reference(updated_searcher, words, 400, "topic", mu=mu, lambda_=lambda_)


@given(queries, depths, st.sampled_from([0, 1.2, 1000]), st.sampled_from([0, 0.75, 1]))
def test_k1_and_b_match_reference(searcher, words, hits, k1, b):
    assert_matches_reference(searcher, words, hits, "bm25", k1=k1, b=b)


@pytest.mark.parametrize("ranker", ["topic", "ql", "bm25"])
def test_single_term_queries_match_reference(searcher, ranker):
    for number in range(0, VOCABULARY_SIZE, 25):
        assert_matches_reference(searcher, [f"w{number}"], 10, ranker)


@pytest.mark.parametrize("ranker", ["topic", "ql", "bm25"])
def test_query_of_2000_terms_does_not_underflow(searcher, ranker):
    assert_matches_reference(searcher, [f"w{number}" for number in range(2000)] + ["w3"] * 500, 20, ranker)


@pytest.mark.parametrize("ranker", ["ql", "bm25"])
@given(words=queries, hits=st.integers(1, 300))
def test_ties_at_cutoff_resolve_by_docid(searcher, ranker, words, hits):
    query = " ".join(words)
    exhaustive = searcher.search(query, 5000, ranker=ranker)
    assert list(searcher.search(query, hits, ranker=ranker).docids) == list(exhaustive.docids[:hits])


@given(queries, st.integers(1, 300))
def test_pruned_search_equals_exhaustive_search(searcher, words, hits):
    pruned, exhaustive = (searcher.search(" ".join(words), depth) for depth in (hits, 5000))
    assert list(pruned.docids) == list(exhaustive.docids[:hits])
    assert list(pruned.scores) == list(exhaustive.scores[:hits])


@given(queries, depths)
def test_weighted_queries_are_exact(searcher, words, hits):
    result = searcher.search(" ".join(words), hits, ranker="topic", rm3=True)
    expanded = zip(searcher.index.vocabulary.take(result.query.term_ids), result.query.weights, strict=True)
    expected = sum(weight * compute_reference_scores(searcher, [term], "topic") for term, weight in expanded)
    np.testing.assert_allclose(result.scores, np.sort(expected)[::-1][: len(result)], rtol=0, atol=1e-5)


def test_feedback_pool_has_exact_scores_and_high_recall(searcher):
    """Feedback rescores only `RESCORING_DEPTH` candidates, so it can miss a document of the exhaustive top 10."""
    rng, recalls = np.random.default_rng(0), []
    for _ in range(100):
        query = " ".join(f"w{rng.integers(rng.choice([31, 301, VOCABULARY_SIZE]))}" for _ in range(rng.integers(1, 41)))
        pooled, exhaustive = (
            searcher.search(query, hits, ranker="topic", feedback=True) for hits in (10, 3 * expansion.RESCORING_DEPTH)
        )
        exhaustive_scores = dict(zip(exhaustive.docids, exhaustive.scores, strict=True))
        assert list(pooled.scores) == [exhaustive_scores[docid] for docid in pooled.docids]
        recalls.append(np.isin(exhaustive.rows[:10], pooled.rows).mean())
    assert np.mean(recalls) >= 0.99


def test_parallel_search_equals_serial_search(searcher):
    rng = np.random.default_rng(1)
    texts = [" ".join(f"w{number}" for number in rng.integers(400, size=5)) for _ in range(300)] + ["unheard", ""]
    for ranker in ("topic-plus", "bm25"):
        serial = [searcher.search(text, 50, ranker=ranker) for text in texts]
        parallel = searcher.batch_search(texts, 50, threads=4, ranker=ranker)
        assert list(map(list, parallel)) == list(map(list, serial))


@pytest.mark.parametrize("ranker", ["topic-plus", "topic", "ql", "bm25"])
def test_each_query_in_a_batch_applies_its_own_mask(searcher, ranker, tmp_path):
    directory = shutil.copytree(searcher.index.path, tmp_path / "index")
    ts.add(directory, [{"id": f"new{number}", "text": f"w3 w{number}"} for number in range(30)])
    rng = np.random.default_rng(0)
    for current_searcher in searcher, ts.Searcher(ts.delete(directory, searcher.index.doc_ids[7])):
        ranking, row_count = (
            current_searcher.search("w3 w900", 5000, ranker=ranker),
            len(current_searcher.index.lengths),
        )
        masks = [rng.random(row_count) < density for density in (0, 0.002, 0.5, 1)]
        queries = [ranking.query._replace(mask=current_searcher.index.rows.scatter_to_stored(mask)) for mask in masks]
        for mask, (rows, scores) in zip(
            masks, execute_batch(current_searcher._get_ranker(ranker), queries, 10), strict=True
        ):
            assert list(rows) == list(ranking.rows[mask[ranking.rows]][:10])
            assert list(scores) == list(ranking.scores[mask[ranking.rows]][:10])
    with pytest.raises(ValueError, match="`mask` must be a bool array of shape"):
        execute_batch(current_searcher._get_ranker(ranker), [ranking.query._replace(mask=np.ones(3, bool))], 10)
