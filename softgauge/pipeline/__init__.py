"""The library put together: from tables to a result, and from files to predictions."""
