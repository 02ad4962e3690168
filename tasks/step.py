"""What all tasks share."""

import logging

from prefect import task
from prefect.cache_policies import NO_CACHE

# By default Prefect would hash every table that a task is given.
step = task(cache_policy=NO_CACHE, persist_result=False)

progress = logging.getLogger("softgauge")
progress.setLevel(logging.INFO)
