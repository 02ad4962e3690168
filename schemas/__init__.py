"""The recipe's types, the pandera schema built from a recipe, and the built-in recipes."""
