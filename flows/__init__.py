"""Prefect flows: each reads from top to bottom as the story of a job."""

from softgauge.workspace import prepare_environment

prepare_environment()
