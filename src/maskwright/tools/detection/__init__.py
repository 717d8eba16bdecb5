"""Works out a model's tool format and reasoning markers by rendering probes through its template.

A probe is a short conversation whose parts are words that no template uses. What the template
prints around those words is the family's markup.
"""

from maskwright.decoding import ReasoningMarkers
from maskwright.tools.detection.calls import probed_format
from maskwright.tools.detection.probes import Prober
from maskwright.tools.detection.reasoning import markers_for, probed_block
from maskwright.tools.detection.rendering import TemplateSource
from maskwright.tools.formats import ToolFormat
from maskwright.vocabulary import Vocabulary

__all__ = ["detect_format", "detect_reasoning"]


def detect_format(
    chat_template: TemplateSource, vocabulary: Vocabulary | None = None
) -> ToolFormat | None:
    """How the template's model writes tool calls, or None if the template does not show that.

    `chat_template` is Jinja text, a dict of named templates, or a transformers tokenizer.
    """
    prober = Prober(chat_template, vocabulary)
    return probed_format(prober, probed_block(prober), vocabulary)


def detect_reasoning(
    chat_template: TemplateSource, vocabulary: Vocabulary | None = None
) -> ReasoningMarkers | None:
    """How the template's model marks its reasoning, or None if the template does not show that."""
    prober = Prober(chat_template, vocabulary)
    if (block := probed_block(prober)) is None:
        return None
    return markers_for(block, probed_format(prober, block, vocabulary), prober)
