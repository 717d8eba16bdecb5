"""Stands in for the packages that SGLang imports and that a text model on a CPU never calls.

Python imports this file at start-up, in each of SGLang's processes, if its folder is on the path.
"""

import sys
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

ABSENT = ("sgl_kernel", "torchvision", "soundfile")


class StandIns:
    def find_spec(self, name, path=None, target=None):
        # transformers probes for torchvision, and would use it if it seemed to be there.
        is_probe = sys._getframe(2).f_code.co_name == "find_spec"
        if name.partition(".")[0] in ABSENT and not is_probe:
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        def attribute(name):
            if name.startswith("__"):
                raise AttributeError(name)
            if module.__name__.startswith("sgl_kernel") and name != "register":
                import cpu_shims

                if hasattr(cpu_shims, name):
                    return getattr(cpu_shims, name)
            return MagicMock(name=f"{module.__name__}.{name}")

        module.__getattr__ = attribute


sys.meta_path.append(StandIns())


class ImageCode(StandIns):
    """SGLang 1.0 reads transformers' torchvision code when it imports this module."""

    def find_spec(self, name, path=None, target=None):
        is_image_code = name == "sglang.srt.multimodal.exact_gpu_image_preprocess"
        return ModuleSpec(name, self) if is_image_code else None


sys.meta_path.insert(0, ImageCode())
