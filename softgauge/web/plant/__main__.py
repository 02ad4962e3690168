"""`python -m softgauge.web.plant HOST PORT` serves the plant's page."""

import sys

import uvicorn

from softgauge.web.plant.app import create_app

uvicorn.run(create_app(), host=sys.argv[1], port=int(sys.argv[2]), log_level="warning")
