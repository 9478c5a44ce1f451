"""Reads runs, wherever they are kept."""
