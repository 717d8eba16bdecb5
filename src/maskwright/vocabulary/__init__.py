"""The true bytes of every token, for every tokenizer family."""

from maskwright.vocabulary.core import Vocabulary

__all__ = ["Vocabulary"]
