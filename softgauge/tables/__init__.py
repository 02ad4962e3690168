"""Reading, validating and writing tables as plants save them."""
