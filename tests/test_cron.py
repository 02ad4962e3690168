"""A cron expression that passes the check fires in Prefect when it says."""

import asyncio
from datetime import UTC, datetime
from itertools import islice

import pytest
from cronsim import CronSim
from prefect.server.schemas.schedules import CronSchedule

from softgauge.schemas.cron import checked_cron

START = datetime(2027, 4, 1, 0, 0, 30, tzinfo=UTC)
SOUND = (
    "0 2 * * *|*/10 * * * *|5/15 6-18/2 * * *|0 2 L * *|0 2 L,15 * *|0 2 1 jan-mar *|0 2 29 2 *|0 2 1 * 1|0 2 * * 7"
    "|0 2 * * 1-7/2|0 2 * * sat,sun|0 2 * * MON-FRI|0 2 * JUL 5-7|0 2 * * 1#1,2#2|0 2 1-11 * *"
)
MISLEADING = (
    "0 0 2 * * *|0 0 2 * * 1|0 */5 * * * 1-5|*/10 * * * * *|0 2 * *|0 0 2 * * * 2027|61 2 * * *|5-5 2 * * *"
    "|0 23/2 * * *|0 2 * * 6/2|0 2 * * mon-mon|0 2 LW * *|0 2 * * 5L|0 2 * * 1,2#2|0 2 1 * 1#2|0 2 31 2 1|0 2 30 2 *|"
)


def fired(text):
    return asyncio.run(CronSchedule(cron=text, timezone="UTC").get_dates(12, START))


@pytest.mark.parametrize("text", SOUND.split("|"))
def test_prefect_agrees_with_the_check(text):
    checked_cron(text)
    assert fired(text) == list(islice(CronSim(text, START), 12))


@pytest.mark.parametrize("text", ["* * * * * */10", "0 2 * * * 0", "*/5 * * * * 30", "* * * * * *"])
def test_seconds_at_the_end_still_pass(text):
    checked_cron(text)
    *rest, seconds = text.split()
    assert fired(text) == list(islice(CronSim(" ".join([seconds, *rest]), START.replace(second=29)), 12))


@pytest.mark.parametrize("text", MISLEADING.split("|"))
def test_what_would_misfire_is_refused_with_the_cure(text):
    with pytest.raises(ValueError, match="Give minute, hour, day, month and weekday"):
        checked_cron(text)
