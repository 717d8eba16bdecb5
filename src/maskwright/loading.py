"""`load` picks the kind of model from what names it. Each kind's packages load only if needed."""

import os
from dataclasses import fields, replace
from typing import Any

from maskwright.engine import Engine, EngineConfig
from maskwright.model.model import Model

_TORCH_ONLY = ("device", "dtype", "revision")


def load(model: Any, **settings: Any) -> Model:
    """A model to generate, classify and extract with.

    `model` is a name on the hub or a folder, a `.gguf` file, a `llama_cpp.Llama`, the pair that
    `mlx_lm.load` returns, or a server's URL such as `http://localhost:8000/v1`.

    A URL takes the settings of `RemoteModel`. The others take the fields of `EngineConfig`, or one
    as `config`. A GGUF file also takes the arguments of `llama_cpp.Llama`.
    """
    name = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    if name is not None and name.lower().startswith(("http://", "https://")):
        from maskwright.remote import RemoteModel

        return RemoteModel(name, **settings)

    own = {f.name: settings.pop(f.name) for f in fields(EngineConfig) if f.name in settings}
    config = replace(settings.pop("config", None) or EngineConfig(), **own)
    is_file = name is not None and name.lower().endswith(".gguf") and not os.path.isdir(name)
    if settings and not is_file:
        raise TypeError(f"{next(iter(settings))} is no setting of EngineConfig")
    if name is not None and not is_file:
        return Engine(name, config)

    for setting in _TORCH_ONLY:
        if getattr(config, setting) != getattr(EngineConfig, setting):
            raise ValueError(f"{setting} is for a transformers model, not for llama.cpp or MLX")
    if name is not None or _comes_from("llama_cpp", model):
        from maskwright.integrations.llama_cpp.model import LlamaModel, open_file

        if name is not None:
            model = open_file(os.path.expanduser(name), config.max_model_len, settings)
        return LlamaModel(model, config)
    if isinstance(model, tuple | list) and len(model) == 2 and _comes_from("mlx", model[0]):
        from maskwright.integrations.mlx.model import MlxModel

        return MlxModel(model[0], model[1], config)
    raise TypeError(
        "load takes a name on the hub, a folder, a .gguf file, a URL, a llama_cpp.Llama or the "
        f"(model, tokenizer) pair of mlx_lm.load, not a {type(model).__name__}"
    )


def _comes_from(package: str, value: object) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)
