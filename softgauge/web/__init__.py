"""HTTP: the endpoint that `serve` runs."""
