"""Monthly demand: ledgers, and what a part's past says about its next month."""
