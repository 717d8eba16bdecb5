"""Lowers every kind of constraint to a program."""
