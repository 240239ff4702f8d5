"""The sparse sampler's data structures and Metropolis-Hastings correction, and the choice of sampler."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import betaln

from topicsearch.topicmodels import defaults
from topicsearch.topicmodels.distributions.generalized_dirichlet import Dirichlet, GeneralizedDirichlet
from topicsearch.topicmodels.sampling import estimates
from topicsearch.topicmodels.sampling.base import FIXED
from topicsearch.topicmodels.sampling.selection import is_sparse_fit, is_sparse_fold_in
from topicsearch.topicmodels.sampling.spare_threads import SpareThreads
from topicsearch.topicmodels.sampling.sparse import correction
from topicsearch.topicmodels.sampling.sparse.sampler import MAX_DOCUMENT_LENGTH, SparseSampler
from topicsearch.topicmodels.sampling.token_corpus import TokenCorpus
from topicsearch.topicmodels.schedules import Pilot, plan_pilots
from topicsearch.topicmodels.settings import FitSettings
from topicsearch.topicmodels.sparse_distributions import SparseDistributions
from topicsearch.topicmodels.training import em, fold_in
from topicsearch.topicmodels.training.chain_runner import fit_ensemble


def build_corpus(counts):
    return TokenCorpus.from_counts(sparse.csr_array(counts))


def compute_log_prior(counts, prior):
    tails = counts.sum(axis=-1, keepdims=True) - counts.cumsum(axis=-1)
    return betaln(prior.alpha + counts[..., :-1], prior.beta + tails[..., :-1]).sum(axis=-1)


def draw_prior(topic_count, rng):
    beta = rng.uniform(0.1, 2, topic_count - 1) * np.arange(topic_count, 1, -1)
    return GeneralizedDirichlet(rng.uniform(0.3, 1.5, topic_count - 1), beta)


def draw_counts(document_count, rng):
    phi, theta = rng.dirichlet(np.full(400, 0.05), 8), rng.dirichlet(np.full(8, 0.2), document_count)
    return rng.multinomial(rng.integers(20, 200, document_count), theta @ phi)


def fit_counts(counts, threads=1, **settings):
    return fit_ensemble(sparse.csr_array(counts), FitSettings(**settings), threads, lambda *progress: None)


def assert_counts_match_assignments(sampler):
    def count_assignments(rows, row_count):
        entries = np.ones(len(rows)), (rows, sampler.assignments)
        return sparse.coo_array(entries, shape=(row_count, sampler.topic_count)).toarray()

    corpus = sampler.corpus
    document_counts = count_assignments(np.repeat(np.arange(len(corpus.rows)), corpus.lengths), len(corpus.rows))
    word_counts = count_assignments(corpus.words[:-1], corpus.shape[1])
    np.testing.assert_array_equal(sampler.count_document_topics().toarray(), document_counts)
    np.testing.assert_array_equal(sampler.get_word_counts(), word_counts)
    np.testing.assert_array_equal(sampler.count_topic_tokens(), word_counts.sum(axis=0))


@pytest.mark.parametrize("max_table_size", [2**22, 200, 1])
@pytest.mark.parametrize("topic_count", [2, 32, 50, 300])
def test_sweeps_preserve_the_prior_when_words_are_uninformative(topic_count, max_table_size, monkeypatch):
    """Lists span several rows, and tails run past a truncated correction table."""
    monkeypatch.setattr(correction, "_MAX_TABLE_SIZE", max_table_size)
    rng, document_count, length = np.random.default_rng(topic_count), 3000, 24
    prior = draw_prior(topic_count, rng)
    counts = rng.multinomial(length, prior.draw(rng, document_count))
    sampler = SparseSampler(build_corpus(np.full((document_count, 2), length // 2)), prior, rng)
    topics = np.repeat(np.tile(np.arange(topic_count), document_count), counts.ravel()).reshape(-1, length)
    sampler.assignments = rng.permuted(topics, axis=1).ravel()
    sampler.set_word_weights(np.full((topic_count, 2), 0.5), FIXED)
    sampler.sweep(15)
    sampled, expected = (
        sampler.count_document_topics().toarray(),
        rng.multinomial(length, prior.draw(rng, document_count)),
    )
    for compute_statistic in (
        lambda counts: counts @ np.arange(topic_count),
        lambda counts: np.count_nonzero(counts, axis=1),
        lambda counts: compute_log_prior(counts, prior),
    ):
        assert stats.ks_2samp(compute_statistic(sampled), compute_statistic(expected), method="asymp").pvalue > 1e-3


@pytest.mark.parametrize("topic_count", [1, 8, 40])
def test_thread_count_does_not_change_the_result(topic_count):
    corpus, results = build_corpus(draw_counts(300, np.random.default_rng(2))), []
    for threads in 1, 2, 3:
        rng = np.random.default_rng(3)
        sampler = SparseSampler(corpus, draw_prior(topic_count, rng), rng, SpareThreads(threads - 1), block_count=4)
        sampler.share_word_counts(np.full(400, 0.05))
        sampler.sweep(3)
        assignments, order = sampler.assignments, rng.permutation(topic_count)
        sampler.reorder(order)
        np.testing.assert_array_equal(order[sampler.assignments], assignments)
        theta, word_counts = sampler.estimate_means(3, lambda sweeps: None)
        assert_counts_match_assignments(sampler)
        results.append((sampler.assignments, theta.toarray(), word_counts.toarray()))
    np.testing.assert_equal(results[1:], [results[0]] * 2)


def test_term_counts_above_16_bits_are_preserved():
    prior = Dirichlet.from_weights(np.array([5.0, 1.0]))
    sampler = SparseSampler(build_corpus([[MAX_DOCUMENT_LENGTH, 0]] * 4 + [[1, 1]]), prior, np.random.default_rng(0))
    sampler.assignments = np.zeros(sampler.corpus.token_count, np.uint16)
    sampler.share_word_counts(np.full(2, 0.05))
    sampler.sweep(2)
    sampler.reorder(np.array([1, 0]))
    sampler.sweep()
    assert sampler.get_word_counts().max() > 3 * 2**16
    assert_counts_match_assignments(sampler)


def test_sparse_estimates_equal_the_dense_formulas():
    rng = np.random.default_rng(5)
    counts = (rng.gamma(0.3, 20, (50, 12)) * (rng.random((50, 12)) < 0.4)).astype(np.float32)
    counts[:, 3] += 0.1
    prior, gamma, corpus = draw_prior(12, rng), rng.uniform(0.01, 1, 50), build_corpus(np.ones((50, 1), int))
    is_stored = counts >= defaults.compute_min_topic_count(counts.sum(axis=1, keepdims=True))
    expected_theta = SparseDistributions.from_batches([(prior.compute_posterior_mean(counts), is_stored)], 12)
    theta = estimates.estimate_theta(sparse.csr_array(counts), prior, corpus)
    np.testing.assert_allclose(theta.toarray()[corpus.rows], expected_theta.toarray(), rtol=1e-4)
    dense_phi = (counts.T + gamma) / (counts.T + gamma).sum(axis=1, keepdims=True)
    expected_phi = SparseDistributions.from_batches([(dense_phi, counts.T >= defaults.MIN_WORD_COUNT)], 50)
    phi = estimates.estimate_phi(sparse.csr_array(counts), gamma)
    np.testing.assert_allclose(phi.toarray(), expected_phi.toarray(), rtol=1e-4)


def test_held_out_likelihood_matches_the_dense_sampler(monkeypatch):
    rng = np.random.default_rng(4)
    counts = draw_counts(1200, rng)
    held_out = rng.binomial(counts, 0.2)

    def compute_likelihoods(is_sparse, seed):
        """Return them for the held-out tokens of 1,000 fitted documents, and of 200 that are folded in."""
        monkeypatch.setattr(em, "is_sparse_fit", lambda *sizes: is_sparse)
        monkeypatch.setattr(fold_in, "is_sparse_fold_in", lambda *sizes: is_sparse)
        ensemble = fit_counts((counts - held_out)[:1000], num_topics=12, chains=1, seed=seed)
        new_theta, phi = fold_in.fold_in((counts - held_out)[1000:], ensemble, "gdlda"), ensemble.phi.toarray()
        pairs = (ensemble.theta, held_out[:1000]), (new_theta, held_out[1000:])
        return [np.average(np.log((theta.toarray() @ phi).clip(1e-9)), weights=tokens) for theta, tokens in pairs]

    actual, expected = (
        np.mean([compute_likelihoods(is_sparse, seed) for seed in range(3)], axis=0) for is_sparse in (True, False)
    )
    np.testing.assert_allclose(actual, expected, atol=0.005)


@pytest.mark.parametrize("is_sparse", [True, False])
@pytest.mark.parametrize("schedule", ["short", "paper"])
@pytest.mark.parametrize("m_step", ["sample", "mean", "mode"])
@pytest.mark.parametrize("sweeps", [1, 2, 12])
def test_every_schedule_gives_distributions_on_any_thread_count(is_sparse, schedule, m_step, sweeps, monkeypatch):
    monkeypatch.setattr(em, "is_sparse_fit", lambda *sizes: is_sparse)
    monkeypatch.setattr(defaults, "MIN_ANNEALED_TOKENS", 0)
    counts = draw_counts(200, np.random.default_rng(6))
    settings = {"num_topics": 6, "chains": 1, "sweeps": sweeps, "schedule": schedule, "m_step": m_step}
    serial, parallel = (fit_counts(counts, threads, **settings) for threads in (1, 3))
    for expected, actual in (serial.theta, parallel.theta), (serial.phi, parallel.phi):
        np.testing.assert_array_equal(actual.toarray(), expected.toarray())
        np.testing.assert_allclose(actual.toarray().sum(axis=1), 1, rtol=1e-4)
    assert -10 < serial.chains[0].log_likelihood < 0


@pytest.mark.parametrize(
    "settings",
    [{}, {"gamma": "fitted"}, {"m_step": "mean"}, {"m_step": "mode"}, {"model": "lda", "alpha": 0.3}],
    ids=str,
)
def test_pilots_keep_the_sweep_budget_and_the_likelihood_on_any_thread_count(settings, monkeypatch):
    counts, token_counts, sweep = draw_counts(1600, np.random.default_rng(6)), [], SparseSampler.sweep
    settings = {"num_topics": 16, "chains": 1, "sweeps": 60} | settings
    monkeypatch.setattr(em, "is_sparse_fit", lambda *sizes: True)
    without_pilots = fit_counts(counts, **settings)
    monkeypatch.setattr(defaults, "MIN_PILOT_TOKENS", counts.sum() // 16)
    parallel = fit_counts(counts, 3, **settings)

    def record_sweeps(sampler, count=1):
        token_counts.extend([sampler.corpus.token_count] * count)
        sweep(sampler, count)

    monkeypatch.setattr(SparseSampler, "sweep", record_sweeps)
    serial = fit_counts(counts, **settings)
    assert list(Counter(token_counts).values()) == [128, 32, 44]
    assert sum(token_counts) == pytest.approx(60 * counts.sum(), rel=0.01)
    np.testing.assert_array_equal(parallel.theta.toarray(), serial.theta.toarray())
    assert serial.chains[0].log_likelihood > without_pilots.chains[0].log_likelihood - 0.05


@pytest.mark.parametrize(("token_count", "expected_call_count"), [(10**6 - 1, 0), (10**6, 1)])
def test_annealing_starts_at_a_million_tokens(token_count, expected_call_count, monkeypatch):
    counts, calls = np.full((1000, 10), 100), []
    counts[0, 0] -= counts.sum() - token_count
    monkeypatch.setattr(em, "compute_annealing_factors", lambda *arguments: calls.append(arguments) or [])
    fit_counts(counts, num_topics=16, chains=1, sweeps=3)
    assert len(calls) == expected_call_count


def test_default_ensemble_has_no_pilots():
    for token_count in 10**5, 10**6, 2 * 10**6, 10**7, 10**9:
        assert plan_pilots(defaults.choose_sweep_count(token_count), token_count) == []
    assert plan_pilots(100, 10**7) == [Pilot(16, 13), Pilot(4, 13)]


@pytest.mark.parametrize("length", [MAX_DOCUMENT_LENGTH, MAX_DOCUMENT_LENGTH + 1])
def test_long_documents_are_fitted_and_folded_in(length):
    counts = np.array([[length, 0, 0], [0, 500, 500]])
    ensemble = fit_counts(counts, num_topics=128, chains=1, sweeps=8)
    for theta in ensemble.theta, fold_in.fold_in(counts, ensemble, "gdlda"):
        probabilities = theta.toarray() @ ensemble.phi.toarray()
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-4)
        assert probabilities[0, 0] > 0.95 > probabilities[1, 0]


def test_sampler_depends_on_topic_count_and_document_lengths():
    small, large, too_long = np.full(10, 100), np.full(10_000, 100), np.array([MAX_DOCUMENT_LENGTH + 1])
    assert [is_sparse_fit(lengths, 30) for lengths in (small, large, too_long)] == [True, False, False]
    assert [is_sparse_fit(lengths, 500) for lengths in (small, large, too_long)] == [True, True, False]
    assert [is_sparse_fold_in(lengths, 500) for lengths in (small, large, too_long)] == [False, True, False]
    assert is_sparse_fit(np.full(1000, 1000), 30)
    assert not is_sparse_fit(small, 10) and not is_sparse_fold_in(large, 30)
