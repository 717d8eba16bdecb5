"""Loads transformers models and runs them over many sequences, each with its own KV cache."""
