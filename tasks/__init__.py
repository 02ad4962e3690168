"""The pipeline's steps as Prefect tasks."""

from softgauge.workspace import prepare_environment

prepare_environment()
