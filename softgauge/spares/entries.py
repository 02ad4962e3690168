"""What a ledger's rows show only together: overlapping exports, returns, stray dates and an unfinished period."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import binom, poisson

from softgauge.data.account import Account
from softgauge.schemas.errors import InputError, listed
from softgauge.schemas.recipe import Recipe
from softgauge.spares.periods import Period

_USUAL_PERIODS = 12
_BUSY = 3  # rows a period, below which a quiet spell may be real


@dataclass(frozen=True)
class Entries:
    """A row for each amount, in time order, under the file's row numbers. Rows of a wide table share theirs."""

    rows: pd.DataFrame
    recipe: Recipe
    account: Account
    is_wide: bool

    @property
    def amounts(self) -> np.ndarray:
        return self.rows[next(iter(self.recipe.targets))].to_numpy()

    @property
    def times(self) -> pd.Series:
        return self.rows[self.recipe.named("time")]

    @property
    def series(self) -> np.ndarray:
        name = self.recipe.named("series")
        return pd.factorize(self.rows[name])[0] if name else np.zeros(len(self.rows), dtype=int)

    @property
    def periods(self) -> np.ndarray:
        """Counted from the first."""
        numbers = Period.of(self.recipe).numbers(self.times)
        return numbers - numbers.min()

    def saying(self, remark: str) -> Self:
        return replace(self, account=replace(self.account, remarks=[*self.account.remarks, remark]))

    def without(self, is_meant: np.ndarray, problem: str) -> Self:
        """The rows are named. In a wide table they are columns, and no row is rejected for them."""
        if not is_meant.any():
            return self
        meant, time = self.rows[is_meant], str(self.times.name)
        days = self.times[is_meant].astype("str").str[:10].str.removesuffix(".0")
        span = " to ".join(dict.fromkeys([days.iloc[0], days.iloc[-1]]))
        rest = replace(self, rows=self.rows[~is_meant])
        if self.is_wide:
            return rest.saying(f"Left out as {problem}: {span}.")
        rest = replace(rest, account=self.account.rejecting(meant, time, problem, is_fault=False))
        first = meant.index.min()
        which = f"row {first}" if len(meant) == 1 else f"{len(meant):,} rows, first row {first}"
        return rest.saying(f"Left out as {problem}: {which} ({span}).")


def without_overlap(entries: Entries) -> Entries:
    """Two equal issues on a day are ordinary. A run of dates on which most rows come twice is not."""
    rows = pd.DataFrame({"date": pd.factorize(entries.times)[0], "series": entries.series, "amount": entries.amounts})
    alike = rows.groupby(list(rows), dropna=False)["date"]
    copies, nth = alike.transform("size"), alike.cumcount()
    dates = (copies % 2 == 0)[nth == 0].groupby(rows["date"]).agg(["sum", "size"])
    is_doubled = dates["sum"] > 0.5 * dates["size"]
    elsewhere = (dates["sum"][~is_doubled].sum() + 1) / (dates["size"][~is_doubled].sum() + 2)
    runs = dates.groupby((is_doubled != is_doubled.shift()).cumsum()).transform("sum")
    is_overlap = is_doubled & (binom.sf(runs["sum"] - 1, runs["size"], elsewhere) < 1e-7)
    is_overlap &= runs["sum"] > (0.5 + 1.5 * min(elsewhere, 0.3)) * runs["size"]
    within, is_superseded = is_overlap[rows["date"]].to_numpy(), rows.duplicated(["date", "series"], keep="last")
    holds_totals = not within.all() and not is_superseded[~within].any()  # then a later figure is a correction
    is_copy = within & (is_superseded if holds_totals else nth >= (copies + 1) // 2).to_numpy()
    entries = entries.without(is_copy, "repeats from exports that overlap")
    if not entries.is_wide and 0 < (again := is_superseded[~is_copy].to_numpy()).mean() < 0.05:
        twice = entries.rows.index[again & (copies[~is_copy] > 1).to_numpy()]
        return entries.saying(f"Equal to another row, and counted too: row {listed(twice)}.") if len(twice) else entries
    return entries


def without_strays(entries: Entries) -> Entries:
    """A mistyped year would add empty periods to every series, as would periods that are still to come."""
    periods, is_known = entries.periods, np.isfinite(entries.amounts)
    last = periods[is_known].max()
    entries = entries.without(periods > last, "still blank")
    periods, amounts = entries.periods, entries.amounts
    known, issued = (np.bincount(periods, counted) for counted in (np.isfinite(amounts), amounts > 0))
    late, early = _thin_end(known), _thin_end(known[::-1])
    early = early if known[:early].sum() < early / 2 else 0  # a store may begin with a few parts
    late = late - 1 if late and known[-late] else late  # the very next period is unfinished, not astray
    empty = len(issued) - len(np.trim_zeros(issued, "b"))
    if empty > late and _thin_end(issued, least=5) >= empty:
        return without_strays(entries.without(periods > last - empty, "without any demand yet"))
    return entries.without((periods > last - late) | (periods < early), "dated far from all other rows")


def without_unfinished(entries: Entries) -> Entries:
    """The last period, if its rows stop early in it, or are far fewer or smaller than is usual."""
    periods, amounts, period = entries.periods, np.nan_to_num(entries.amounts), Period.of(entries.recipe)
    is_last, is_usual = periods == periods.max(), periods >= periods.max() - _USUAL_PERIODS
    if periods.max() < 4:
        return entries
    totals = np.bincount(periods, amounts)
    usual, rate = totals[-_USUAL_PERIODS - 1 : -1], np.bincount(periods, amounts > 0)[-_USUAL_PERIODS - 1 : -1].mean()
    is_unfinished = rate >= _BUSY and totals[-1] < min(0.75 * usual.min(), usual.mean() - 3.5 * usual.std(ddof=1))
    if (times := entries.times.to_numpy()).dtype.kind == "M":
        days_in = (times - period.starts(period.numbers(times))).astype("m8[D]")
        to_come = np.mean(days_in[is_usual] > days_in[is_last].max())
        is_unfinished |= to_come > 0.12 and rate * to_come > 2
    is_unfinished |= _thin_end(np.bincount(periods, np.isfinite(entries.amounts))) == 1
    return entries.without(is_last & is_unfinished, f"a {period.name} that seems unfinished")


def net_of_returns(entries: Entries) -> Entries:
    """A return cancels a recent issue of its own size, or else the latest ones."""
    amounts, series, periods = entries.amounts.copy(), entries.series, entries.periods
    [target], returns = entries.recipe.targets, np.flatnonzero(amounts < 0)
    if not len(returns):
        return entries
    if len(returns) > max(2, (amounts > 0).sum() / 2):
        raise InputError(
            f"{len(returns):,} amounts in {entries.account.name} are negative, first in row "
            f"{entries.rows.index[returns[0]]}: too many for returns. Give issues as positive, and leave out receipts."
        )
    rows_of, unmatched = pd.Series(series).groupby(series).indices, []
    for at in returns:
        own, returned, amounts[at] = rows_of[series[at]][::-1], -amounts[at], 0
        issues = own[(periods[own] <= periods[at]) & (amounts[own] > 0)]
        equal = issues[(amounts[issues] == returned) & (periods[issues] >= periods[at] - _USUAL_PERIODS / 2)]
        issues = equal if len(equal) else issues
        unmatched += [entries.rows.index[at]] * bool(returned > amounts[issues].sum())
        amounts[issues] = (amounts[issues].cumsum() - returned).clip(0, amounts[issues])
    netted = replace(entries, rows=entries.rows.assign(**{target: amounts}))
    beyond = f" More came back than had been issued in row {listed(unmatched)}." if unmatched else ""
    return netted.saying(f"Negative amounts are returns, and cancel earlier issues: {len(returns):,}.{beyond}")


def _thin_end(counts: np.ndarray, least: float = _BUSY) -> int:
    """How many of the last periods hold far too few rows to follow those before them."""
    for end in np.flatnonzero(counts.cumsum()[:-1] >= 0.9 * counts.sum()) + 1:
        tail, rate = counts[end:], counts[:end][-_USUAL_PERIODS:].mean()
        is_thin = tail.max() <= max(1, rate / 3) and tail.mean() < rate / 3 and counts[end - 1] > rate / 3
        is_telling = rate >= least or (least == _BUSY and rate * len(tail) >= 2 * _USUAL_PERIODS)
        if is_thin and is_telling and poisson.cdf(tail.sum(), rate * len(tail)) < 0.02 and tail[0] < counts[end - 1]:
            return len(tail)
    return 0
