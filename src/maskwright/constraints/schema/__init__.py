"""The one model of a JSON Schema, for all that looks into one: its keywords, and a walker.

The compiler reads the same table and resolves references through the same `resources`.
"""

from maskwright.constraints.schema.keywords import About
from maskwright.constraints.schema.nodes import SchemaNode, formats_in_tag, schemas_in_tag

__all__ = ["About", "SchemaNode", "formats_in_tag", "schemas_in_tag"]
