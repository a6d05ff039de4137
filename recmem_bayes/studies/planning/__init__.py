"""Searching for a design: for one person judged alone, or for a group."""
