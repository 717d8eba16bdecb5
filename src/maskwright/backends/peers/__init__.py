"""What the adapters of llguidance, XGrammar and outlines-core have in common."""
