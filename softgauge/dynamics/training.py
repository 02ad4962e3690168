"""Training a tracker: its delays, its members, and the state that it has when training ends."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from softgauge.dynamics.clocks import on_their_clock
from softgauge.dynamics.doubt import believed
from softgauge.dynamics.kernel import Block, Kernel
from softgauge.dynamics.member import Member
from softgauge.dynamics.samples import Samples
from softgauge.dynamics.state import ROOM, State
from softgauge.dynamics.tracker import Tracker
from softgauge.dynamics.views import Past, View, Views, bin_edges
from softgauge.dynamics.warp import Warp
from softgauge.dynamics.windows import find_effects

_CLEANING_ROUNDS = 3
_SETTLING = 2  # usual gaps between samples
_PROBES = 40


def train_trackers(targets: Sequence[Samples], coverage: float) -> list[Tracker]:
    sound = on_their_clock([_without_wrong_results(_settled(samples)) for samples in targets])
    return [_train(own, samples.moments.time.max(), coverage) for own, samples in zip(sound, targets, strict=True)]


def _train(samples: Samples, until: float, coverage: float) -> Tracker:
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
    past = _past(samples, first + second)
    features, is_found = samples.gather(past.at), np.isin(np.arange(len(own)), [effect.tag for effect in past.effects])
    views = Views(past, features, np.where(samples.is_free, np.maximum(own, more) + 1e3 * is_found, -np.inf))
    of_first, of_second = np.split(np.arange(len(past.effects)), [len(first)])
    kinds = [(views.effects(of_first), plain), (views.contrasts(), plain)]
    kinds += [(views.recent_means(), logged), (views.effects_and_bins(of_second), logged)]
    members = [_member(view, warp, features, values, blocks) for view, warp in kinds]
    tracker = Tracker(
        past.within(features),
        members,
        samples.gap,
        samples.patience,
        coverage,
        np.zeros(len(own)),
        _wander(sums, backs),
        {},
        until,
    )
    return _caught_up(tracker, samples, features)


def _past(samples: Samples, effects: list) -> Past:
    furthest = min(samples.backs[-2], max(64, 4 * samples.gap / samples.tags.step))
    return Past(samples.tags, samples.backs, effects, bin_edges(furthest))


def _member(view: View, warp: Warp, features: np.ndarray, values: np.ndarray, blocks: list[Block]) -> Member:
    Z = features @ view.projection
    kernel = Kernel.fit(Z - Z.mean(axis=0), warp.forward(values), blocks, view.groups)
    return Member(
        view.projection * kernel.scales,
        Z.mean(axis=0) * kernel.scales,
        warp,
        replace(kernel, scales=np.ones(len(kernel.scales))),
    )


def _settled(samples: Samples) -> Samples:
    """Just after a pause in the log, a result stems from readings that nobody has. A few such are left out."""
    since, length = samples.gather(lambda line, rows: np.column_stack(line.last_pause(rows, samples.tags.step))).T
    is_settled = since >= np.minimum(length, _SETTLING * samples.gap)
    return samples[np.flatnonzero(is_settled)] if is_settled.mean() > 0.75 else samples


def _without_wrong_results(samples: Samples) -> Samples:
    """Each result is held against what all the others make of it. A gross one hides lesser ones, so this repeats."""
    past, given = _past(samples, []), samples.values
    features, kept = samples.gather(past.at), np.arange(len(samples))
    with np.errstate(invalid="ignore", divide="ignore"):
        latest, ranks = features[:, : len(past.tags.columns)], np.argsort(np.argsort(samples.values))
        closeness = np.nan_to_num(np.abs(np.corrcoef(np.diff(ranks), np.diff(latest, axis=0).T)[0, 1:]))
    view = Views(past, features, closeness).recent_means()
    for _ in range(_CLEANING_ROUNDS):
        values, blocks = samples.values[kept], samples[kept].blocks
        member = _member(view, Warp.of(values, is_logged=True), features[kept], values, blocks)
        means, spreads, warped = np.zeros(len(kept)), np.ones(len(kept)), member.warp.forward(values)
        for rows, terms in blocks:
            whitening = member.kernel.whitening(member.view(features[kept[rows]]), terms)
            precision = (whitening**2).sum(axis=0)
            means[rows], spreads[rows] = (
                warped[rows] - whitening @ warped[rows] @ whitening / precision,
                precision**-0.5,
            )
        mended, slips = samples.values.copy(), np.mean(values != given[kept])
        mended[kept] = believed(values, [member.warp], means[None], spreads[None], slips)
        if np.array_equal(mended[kept], values):
            break
        samples, kept = replace(samples, values=mended), kept[np.isfinite(mended[kept])]
    return samples[kept]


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
            worths.append(_worth(tracker.past, state, features[:: 1 + len(features) // _PROBES], until))
    worth = np.max(worths, axis=0) if worths else tracker.worth
    return replace(tracker, worth=worth, learned=learned)


def _worth(past: Past, state: State, features: np.ndarray, time: float) -> np.ndarray:
    def estimates(shift: np.ndarray | float) -> np.ndarray:
        return state.outlook(np.full(len(features), time), features + shift, np.zeros(len(features))).predicted

    usual = estimates(0)
    return np.array(
        [2 * np.sqrt(np.mean((estimates(past.shift(tag) / 2) - usual) ** 2)) for tag in range(len(past.tags.columns))]
    )
