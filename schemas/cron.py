"""The cron expressions that Prefect runs as they read. It takes others too, and fires at surprising times."""

import re
from datetime import datetime

from cronsim import CronSim, CronSimError

_LAST = ("59", "23", "31", "12|DEC", "6|7|SAT")


def checked_cron(text: str) -> None:
    if fault := _fault(text.upper().split()):
        cure = "Give minute, hour, day, month and weekday: '0 2 * * *' means daily at 02:00."
        raise ValueError(f"cron '{text}' is wrong ({fault}). {cure}")


def _fault(fields: list[str]) -> str:
    if len(fields) == 6 and _ends_in_seconds(fields):
        fields = fields[:5]
    if len(fields) != 5:
        return f"it has {len(fields)} fields, not 5"
    minute, hour, day, month, weekday = fields
    try:
        for days in (f"{day} {month} *", f"* {month} {weekday}"):  # Prefect needs a date for each of the two
            CronSim(f"{minute} {hour} {days}", datetime.now())
    except CronSimError as error:
        return str(error)
    for field, last in zip(fields, _LAST, strict=True):
        for term in field.split(","):
            if re.fullmatch(rf"0*(\w+)-0*\1(/\d+)?|0*({last})/\d+", term):
                return f"Prefect would take {term} for the whole range, so write the one value alone"
    if "L" in weekday or re.search(r"L[^,]", day):
        return "L may only stand alone, for the month's last day"
    if "#" in weekday and (day != "*" or not all("#" in term for term in weekday.split(","))):
        return "a weekday with # cannot be mixed with other days"
    return ""


def _ends_in_seconds(fields: list[str]) -> bool:
    """Prefect takes a sixth field for the seconds. Other schedulers have them first, and such a line would misfire."""
    is_step, is_one = re.fullmatch(r"[*0]/[1-9]\d?", fields[5]), re.fullmatch(r"[0-5]?\d", fields[5])
    return bool(is_step or (is_one and fields[2] == "*") or set(fields) == {"*"})
