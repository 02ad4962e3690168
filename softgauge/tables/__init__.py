"""Reading and writing tables as plants save them."""
