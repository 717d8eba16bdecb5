"""Turns shapes into the nodes of the program. This is where spellings are chosen."""
