"""Shapes: sets of values of one JSON type, with intersection and difference.

A shape is never changed once it is made. The members and items of a container are terms, so no
operation here goes more than one level deep on its own. A list of shapes stands for their union.
"""
