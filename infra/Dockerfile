# One image for every service but PostgreSQL, so that all of them run the same versions.
FROM python:3.11-slim

# LightGBM needs the OpenMP runtime.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[site]" && rm -rf /source

RUN useradd --create-home --uid 1000 softgauge && install -d -o softgauge /workspace /artefacts
USER softgauge
WORKDIR /workspace
ENV SOFTGAUGE_HOME=/workspace
