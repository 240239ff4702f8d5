import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, stats

from topicsearch.errors import InputError
from topicsearch.topicmodels.distributions import polya
from topicsearch.topicmodels.distributions.generalized_dirichlet import GeneralizedDirichlet
from topicsearch.topicmodels.distributions.topic_histograms import TopicHistograms
from topicsearch.topicmodels.sampling.token_corpus import TokenCorpus
from topicsearch.topicmodels.schedules import build_paper_schedule, build_short_schedule, compute_annealing_factors
from topicsearch.topicmodels.settings import FitSettings
from topicsearch.topicmodels.training import bursty_words
from topicsearch.topicmodels.training.chain_runner import fit_ensemble
from topicsearch.topicmodels.training.sample_statistics import ModalTopics
from topicsearch.topicmodels.training.word_models import SharedWords, WordHistograms


def test_paper_schedule_is_table_2():
    sweeps = FitSettings(schedule="paper").resolve_defaults(100).sweeps
    burn_in, samples = zip(*build_paper_schedule(sweeps).rounds, strict=True)
    assert burn_in == (10, 10, 10, 10, 15, 15, 20, 20, 40, 50)
    assert samples == (50, 50, 50, 50, 100, 100, 200, 200, 500, 700)


@pytest.mark.parametrize(
    ("token_count", "requested", "expected"),
    [
        (10_000, {}, ((16, 50, 100), 4, 100)),
        (500_000, {}, ((85, 256, 512), 1, 70)),
        (10_000_000, {}, ((85, 256, 512), 1, 40)),
        (10_000_000, {"num_topics": 50}, ((50,), 1, 100)),
        (10_000_000, {"model": "dcmlda"}, ((85, 256, 512), 1, 100)),
    ],
)
def test_default_sizes_chains_and_sweeps(token_count, requested, expected):
    settings = FitSettings(**requested).resolve_defaults(token_count)
    assert (settings.num_topics, settings.chains, settings.sweeps) == expected


@given(st.integers(0, 200), st.integers(1, 10**8), st.integers(1, 1000))
def test_annealing_only_lowers_gamma_and_ends_before_the_first_m_step(sweeps, token_count, topic_count):
    factors = compute_annealing_factors(sweeps, token_count, topic_count, 2500.0)
    assert len(factors) < max(sweeps, 1) and (np.diff([*factors, 1]) < 0).all()
    assert bool(factors) == (sweeps > 1 and token_count > 5000 * topic_count)


@given(st.integers(1, 5000), st.sampled_from([build_paper_schedule, build_short_schedule]))
def test_schedule_spends_exactly_its_sweeps(sweeps, plan):
    rounds, averaged = plan(sweeps)
    assert sum(map(sum, rounds)) + averaged == sweeps
    assert averaged or rounds[-1].samples


@pytest.mark.parametrize(("topics", "chances"), [(8, [0.2] + [0.8 / 7] * 7), (40, [0.3] + [0.7 / 39] * 39)])
def test_mode_equals_modal_topic_of_each_token(topics, chances):
    rng = np.random.default_rng(0)
    history = ((rng.choice(topics, (100, 200), p=chances) + np.arange(200)) % topics).astype(np.uint16)
    sampler = SimpleNamespace(corpus=SimpleNamespace(token_count=200), topic_count=topics)
    mode = ModalTopics(sampler)
    for sampler.assignments in history:
        mode.add()
    np.testing.assert_array_equal((history == mode.assignments).sum(axis=0), stats.mode(history).count)


def test_m_step_on_a_mean_of_whole_counts_is_the_m_step_on_a_sample():
    prior, rng = GeneralizedDirichlet.from_concentration(5, 2.0), np.random.default_rng(0)
    counts = rng.multinomial(30, prior.draw(rng, 200))
    mean, sample = TopicHistograms.from_mean(counts), TopicHistograms.from_sample(sparse.csr_array(counts))
    np.testing.assert_allclose(prior.refit(mean).weights, prior.refit(sample).weights, rtol=1e-3)


def test_cascade_is_recovered_from_the_moments_of_its_draws():
    prior = GeneralizedDirichlet(np.array([0.5, 3.0]), np.array([2.0, 1.0]))
    matched = GeneralizedDirichlet.from_moments(prior.draw(np.random.default_rng(0), 50_000))
    np.testing.assert_allclose([matched.alpha, matched.beta], [prior.alpha, prior.beta], rtol=0.05)


def test_bursty_m_step_finds_the_maximum_and_keeps_unused_words_above_zero():
    rng = np.random.default_rng(0)
    counts = np.pad(rng.multinomial(25, rng.dirichlet([2, 1, 0.5], 40)), [(0, 0), (1, 2)])
    corpus, words = TokenCorpus.from_counts(sparse.csr_array(counts)), bursty_words.BurstyWords(6)
    words.refit(bursty_words.count_by_document(corpus, np.zeros(corpus.token_count, np.uint16), 1))

    def compute_loss(logs):
        prior = polya._PRIOR_STRENGTH * (logs - np.exp(logs) * 6 / bursty_words._STARTING_PRECISION)
        return -stats.dirichlet_multinomial.logpmf(counts, np.exp(logs), 25).sum() - prior.sum()

    np.testing.assert_allclose(words.beta[0], np.exp(optimize.minimize(compute_loss, np.zeros(6)).x), rtol=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "plsa"}, "no model 'plsa'"),
        ({"m_step": "median"}, "choose from sample, mean, mode"),
        ({"alpha": 0.1}, "gdlda has no setting alpha; it belongs to lda"),
        ({"model": "dcmlda", "gamma": 0.1}, "dcmlda has no setting gamma"),
        ({"model": "lda", "alpha": 0}, "alpha must be"),
        ({"gamma": "heuristic"}, "gamma must be"),
        ({"sweeps": 0}, "sweeps must be"),
        ({"model": "ctm", "gamma": "fitted"}, "cannot fit gamma"),
        ({"model": "pam"}, r"pip install 'topicsearch\[baselines\]'"),
    ],
)
def test_invalid_settings_and_missing_extra_raise_input_error(settings, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "tomotopy", None)
    with pytest.raises(InputError, match=message):
        fit_ensemble(sparse.csr_array([[1]]), FitSettings(**settings), 1, lambda *progress: None)


def test_settings_import_nothing_heavy():
    code = "import sys, topicsearch.topicmodels.settings; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_gamma_fitted_to_mean_counts_stays_near_one_fitted_to_a_sample():
    rng = np.random.default_rng(0)
    samples = rng.poisson(0.1, (50, 2000, 10)).astype(np.float32)
    samples[:, :500] += rng.poisson(rng.gamma(0.1, 20, (500, 10)), (50, 500, 10))
    sums = []
    for table in (samples[0], samples.mean(axis=0)):
        words = SharedWords(2000, "fitted")
        words.refit(WordHistograms.from_mean(table))
        sums.append(words.gamma.sum())
    assert sums[1] == pytest.approx(sums[0], rel=0.5)
