"""Which tags drive a target, by how much and how soon, and whether their gains can be trusted."""
