"""The stored model: one object from raw rows to predictions, intervals and notes."""
