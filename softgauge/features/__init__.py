"""From checked data to the numbers that models see."""
