"""`--speculative-algorithm MASKWRIGHT`: SGLang's n-gram speculation, with the sequences' drafts."""

from inspect import isfunction
from typing import Any

from maskwright.integrations.sglang.seams import BACKEND_NAME, SGLANG

ALGORITHM = "MASKWRIGHT"


def offer_algorithm() -> None:
    """Makes ours a value of `--speculative-algorithm`. In all but its worker, it is `NGRAM`."""
    algorithms = SGLANG.find("speculative.spec_info:SpeculativeAlgorithm").original
    base = SGLANG.find("speculative.spec_registry:CustomSpecAlgo").original
    as_ngram = {
        name: staticmethod(getattr(algorithms.NGRAM, name))
        for name, method in vars(algorithms).items()
        if isfunction(method) and not name.startswith("_") and name != "create_worker"
    }
    spec_class = type("Maskwright", (base,), as_ngram)
    algorithms.register(ALGORITHM, supports_overlap=True, spec_class=spec_class)(_worker_class)


def _worker_class(server_args: Any) -> type:
    if server_args.grammar_backend != BACKEND_NAME:
        raise ValueError(
            f"--speculative-algorithm {ALGORITHM} needs --grammar-backend {BACKEND_NAME}"
        )
    from maskwright.integrations.sglang.draft_worker import worker_class

    return worker_class()
