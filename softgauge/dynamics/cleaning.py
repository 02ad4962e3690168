"""Which results a tracker's training may rest on."""

from dataclasses import replace

import numpy as np

from softgauge.dynamics.doubt import believed
from softgauge.dynamics.member import Member
from softgauge.dynamics.samples import Samples
from softgauge.dynamics.views import Views
from softgauge.dynamics.warp import Warp

_ROUNDS = 5
_SETTLING = 2  # usual gaps between samples


def settled(samples: Samples) -> Samples:
    """Just after a pause in the log, a result stems from readings that nobody has. A few such are left out."""
    since, length = samples.gather(lambda line, rows: np.column_stack(line.last_pause(rows, samples.tags.step))).T
    is_settled = since >= np.minimum(length, _SETTLING * samples.gap)
    return samples[np.flatnonzero(is_settled)] if is_settled.mean() > 0.75 else samples


def without_wrong_results(samples: Samples) -> Samples:
    """Each result is held against what all the others make of it. A gross one hides lesser ones, so this repeats."""
    past, given = samples.past([]), samples.values
    features, kept = samples.gather(past.at), np.arange(len(samples))
    with np.errstate(invalid="ignore", divide="ignore"):
        latest, ranks = features[:, : len(past.tags.columns)], np.argsort(np.argsort(samples.values))
        closeness = np.nan_to_num(np.abs(np.corrcoef(np.diff(ranks), np.diff(latest, axis=0).T)[0, 1:]))
    view = Views(past, features, closeness).recent_means()
    for _ in range(_ROUNDS):
        values, blocks = samples.values[kept], samples[kept].blocks
        member = Member.fit(view, Warp.of(values, is_logged=True), features[kept], values, blocks)
        mended, slips = samples.values.copy(), np.mean(values != given[kept])
        means, spreads = member.left_out(features[kept], values, blocks)
        mended[kept] = believed(values, [member.warp], means[None], spreads[None], slips)
        if np.array_equal(mended[kept], values):
            break
        samples, kept = replace(samples, values=mended), kept[np.isfinite(mended[kept])]
    return samples[kept]
