"""Puts the parts together into a running bridge. Only the command line imports it."""
