"""`Engine`: a transformers model under the engine's loop."""

import os
from importlib.util import find_spec

from maskwright.compiler import Compiler
from maskwright.engine.assembly import start_loop
from maskwright.engine.config import EngineConfig
from maskwright.engine.local import LocalModel
from maskwright.engine.prompts import Prompts
from maskwright.tools import detect_format
from maskwright.vocabulary import Vocabulary

_DEFAULT_CONFIG = EngineConfig()


class Engine(LocalModel):
    """Serves a transformers causal model, given by its name on the hub or by its folder.

    It has a thread of its own, on which all requests run together. Any thread may call it.
    """

    def __init__(
        self, model: str | os.PathLike[str], config: EngineConfig = _DEFAULT_CONFIG
    ) -> None:
        for package in ("torch", "transformers"):
            if find_spec(package) is None:
                raise ImportError(f"the engine needs {package}: install maskwright[engine]")
        name = os.fspath(model)
        vocabulary = Vocabulary.from_pretrained(model, revision=config.revision)
        compiler = Compiler(vocabulary, config.backend, limits=config.limits)

        from maskwright.engine.models.loading import load_model
        from maskwright.engine.pretrained import load_sampling_defaults, load_tokenizer

        tokenizer = load_tokenizer(name, config)
        width = len(vocabulary.tokens)
        loaded = load_model(name, width, config.device, config.dtype, config.revision)
        loop, max_length = start_loop(loaded, config, compiler)
        super().__init__(name, config, compiler, Prompts(tokenizer, vocabulary, max_length), loop)
        self.sampling_defaults = load_sampling_defaults(name, config.revision)
        self.tool_format = detect_format(tokenizer, vocabulary)
        """How the chat template writes tool calls, for `Toolset`. None if it writes none."""
