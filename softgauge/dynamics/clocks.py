"""A delay through a pipe or along a belt is a volume and not a time: it shortens as the flow rises."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from softgauge.dynamics.kernel import Block
from softgauge.dynamics.samples import Samples
from softgauge.dynamics.windows import Whitening, strongest_window

_MOST_TRIED = 10
_CLEAR_EVIDENCE = 5  # as a logarithm of a Bayes factor
_VARIATION = (0.02, 0.7)  # of a tag that could be a flow, as a share of its mean
_FINER_STEPS = 14


def on_their_clock(targets: Sequence[Samples]) -> list[Samples]:
    """Each target's samples on the clock that shows their strongest effects most clearly, since all share one plant.

    The look-backs are made finer around the strongest effect of any.
    """
    flows = [None, *sorted(set.intersection(*(set(_flows(samples)) for samples in targets)))]
    found = np.array([_strongest_windows(samples, flows) for samples in targets])
    best = int(np.argmax(found[:, :, 0].clip(0).sum(axis=0) - _CLEAR_EVIDENCE * (np.arange(len(flows)) > 0)))
    _, near, far = found[found[:, best, 0].argmax(), best]
    finer = np.round(np.linspace(near, far, _FINER_STEPS))
    return [
        replace(own, tags=replace(own.tags, flow=flows[best]), backs=np.union1d(own.backs, finer)) for own in targets
    ]


def _flows(samples: Samples) -> list[int]:
    """The columns to try, those named as flows first. Delays that a recipe states are in minutes, and allow none."""
    tags = samples.tags
    variation = tags.spread / np.maximum(tags.mean, 1e-300)
    able = np.flatnonzero((_VARIATION[0] < variation) & (variation < _VARIATION[1]) & samples.is_free.all())
    return tags.columns[able[np.argsort(~samples.are_flows[able], kind="stable")][:_MOST_TRIED]].tolist()


def _strongest_windows(samples: Samples, flows: Sequence[int | None]) -> list[tuple[float, float, float]]:
    rows, terms = max(samples.blocks, key=lambda block: block.rows.max())
    latest = samples[rows]
    y = (latest.values - latest.values.mean()) / (latest.values.std() or 1)
    whitening = Whitening(y, [Block(np.arange(len(rows)), terms)])
    sums = (latest.gather(partial(replace(samples.tags, flow=flow).sums, backs=samples.backs)) for flow in flows)
    return [strongest_window(whitening(own), whitening(y), samples.backs, samples.limits) for own in sums]
