"""Training a tracker: its delays, its members, and the state that it has when training ends."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from softgauge.dynamics.cleaning import settled, without_wrong_results
from softgauge.dynamics.clocks import on_their_clock
from softgauge.dynamics.member import Member
from softgauge.dynamics.samples import Samples
from softgauge.dynamics.state import ROOM, State
from softgauge.dynamics.tracker import Tracker
from softgauge.dynamics.views import Past, Signed, Views
from softgauge.dynamics.warp import Warp
from softgauge.dynamics.windows import find_effects

_PROBES = 40


def train_trackers(targets: Sequence[Samples], signed: Sequence[Signed | None], coverage: float) -> list[Tracker]:
    sound = on_their_clock([without_wrong_results(settled(samples)) for samples in targets])
    ends = [samples.moments.time.max() for samples in targets]
    return [_train(*own, coverage) for own in zip(sound, signed, ends, strict=True)]


def _train(samples: Samples, signed: Signed | None, until: float, coverage: float) -> Tracker:
    """There are four members, which err differently.

    Two learn the target as it is: one from the filters that the search finds, one from contrasts between all tags.
    Two learn its logarithm: one from every tag's recent means, one from filters and bins together.
    """
    values, blocks, backs = samples.values, samples.blocks, samples.backs
    plain, logged = (Warp.of(values, is_logged) for is_logged in (False, True))
    sums = samples.gather(partial(samples.tags.sums, backs=backs))
    (first, own), (second, more) = (
        find_effects(sums, w.forward(values), blocks, backs, samples.limits) for w in (plain, logged)
    )
    past = samples.past(first + second)
    features, is_found = samples.gather(past.at), np.isin(np.arange(len(own)), [effect.tag for effect in past.effects])
    views = Views(past, features, np.where(samples.is_free, np.maximum(own, more) + 1e3 * is_found, -np.inf))
    of_first, of_second = np.split(np.arange(len(past.effects)), [len(first)])
    kinds = [(views.effects(of_first), plain), (views.contrasts(), plain)]
    kinds += [(views.recent_means(), logged), (views.effects_and_bins(of_second), logged)]
    members = [Member.fit(view, warp, features, values, blocks) for view, warp in kinds]
    past, worth, wander = past.within(features), np.zeros(len(own)), _wander(sums, backs)
    if signed:
        sizes = signed.by_tag(np.array([[own.weights @ signed.past.backs for own in signed.past.effects]]))[0]
        own_sums = samples.gather(partial(signed.past.tags.sums, backs=backs))
        worth, wander = np.abs(sizes), np.where(samples.signs, _wander(own_sums, backs), wander)
    tracker = Tracker(past, members, samples.gap, samples.patience, coverage, worth, wander, {}, until, signed)
    return _caught_up(tracker, samples, features)


def _wander(sums: np.ndarray, backs: np.ndarray) -> np.ndarray:
    means = np.diff(sums, axis=1) / np.diff(backs)[:, None]
    wander = np.maximum.accumulate(((means - means[:, :1]) ** 2).mean(axis=0), axis=0)
    return np.vstack([wander, np.maximum(wander[-1], 2)])


def _caught_up(tracker: Tracker, samples: Samples, features: np.ndarray) -> Tracker:
    """With the results taken in that were back by the last sample."""
    until, learned, worths = tracker.learned_until, {}, []
    for line, _ in samples.moments.by_line():
        results, state = line.results[samples.target], tracker.state()
        taken = tracker.samples(line, results[np.flatnonzero(results.known <= until)[1 - ROOM :]])[0]
        for sample in taken:
            state.take(sample)
        if taken:
            learned[line.name] = state.snapshot()
            probes = features[:: 1 + len(features) // _PROBES]
            worths.append(_worth(tracker.past, state, probes, until) * (samples.signs == 0))
    worth = np.max([tracker.worth, *worths], axis=0)
    return replace(tracker, worth=worth, learned=learned)


def _worth(past: Past, state: State, features: np.ndarray, time: float) -> np.ndarray:
    def estimates(shift: np.ndarray | float) -> np.ndarray:
        return state.outlook(np.full(len(features), time), features + shift, np.zeros(len(features))).predicted

    usual = estimates(0)
    return np.array(
        [2 * np.sqrt(np.mean((estimates(past.shift(tag) / 2) - usual) ** 2)) for tag in range(len(past.tags.columns))]
    )
