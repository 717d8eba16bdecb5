"""Our speculative method's `SpeculatorConfig`. vLLM imports it by name, in every process."""

from maskwright.integrations.vllm.seams import BACKEND_NAME, VLLM


class _Config:
    speculator_class = f"{__package__}.speculator.Speculator"

    @classmethod
    def default_model(cls, spec: object) -> str:
        return BACKEND_NAME


SpeculatorConfig = VLLM.derive(
    _Config, "v1.worker.gpu.spec_decode.speculator_config:SpeculatorConfig"
)
