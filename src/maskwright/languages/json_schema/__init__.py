"""JSON Schema, lowered to the program exactly or refused.

`source` reads a subschema's own keywords into `shapes`, one for each JSON type. `logic` combines
those through the boolean keywords, and `emit` turns the result into nodes. All of it is lazy: a
subschema is read when a value that it describes is first needed. The commonest subschemas skip the
shapes, and go from their data to a node in `emit/plain.py`.
"""

from maskwright.languages.json_schema.lowering import SchemaLowering, lower_json

__all__ = ["SchemaLowering", "lower_json"]
