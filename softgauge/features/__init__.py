"""From a validated table to the numbers that models see."""
