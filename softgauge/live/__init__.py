"""Running a model against a plant, for months."""
