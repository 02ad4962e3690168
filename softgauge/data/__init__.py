"""Checked data: tables that have been held to their recipe, and joined."""
