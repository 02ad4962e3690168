"""`AutoRegressor` and the learners that it blends. These take and give plain, standardised arrays."""
