"""Prefect flows: each reads from top to bottom as the story of a job."""

import os

from softgauge.startup import collect_garbage_rarely
from softgauge.workspace import prepare_environment

prepare_environment()
if "PREFECT__FLOW_RUN_ID" in os.environ:  # the runner started this process for one run
    collect_garbage_rarely()
