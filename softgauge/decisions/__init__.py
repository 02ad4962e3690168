"""What users act on: maps, stock levels and trends. Each works for any recipe that has the columns."""
