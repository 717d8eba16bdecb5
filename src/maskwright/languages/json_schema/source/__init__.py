"""The schema as it was written: its drafts, its references, and each subschema's own keywords."""
