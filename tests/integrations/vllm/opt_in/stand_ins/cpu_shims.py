"""A vLLM plugin for tests, with which the model runner for GPUs runs on a CPU."""


def register():
    import triton.language as tl
    from triton.runtime.interpreter import InterpreterBuilder, TensorHandle
    from vllm.platforms.cpu import CpuPlatform
    from vllm.v1.sample.ops import topk_topp_sampler as sampler

    if hasattr(InterpreterBuilder, "_splat"):
        return
    # Triton 3.9's interpreter labels a scalar comparison int32, so its broadcast is no mask.
    splat = InterpreterBuilder._splat = InterpreterBuilder.create_splat
    InterpreterBuilder.create_splat = lambda self, kind, value: splat(
        self, kind, TensorHandle(value.data, tl.int1) if value.data.dtype == bool else value
    )
    # The borrowed library lacks this operator.
    sampler.apply_top_k_top_p_cpu = sampler.apply_top_k_top_p_pytorch
    # The blocks for a GPU are interpreted faster.
    CpuPlatform.register_triton_kernel_overrides = classmethod(lambda cls: None)
    widen_blocks()
    check = CpuPlatform.check_and_update_config

    def keep_async_scheduling(cls, config):
        wanted = config.scheduler_config.async_scheduling
        check(config)  # It turns that off, without a word.
        config.scheduler_config.async_scheduling = wanted

    CpuPlatform.check_and_update_config = classmethod(keep_async_scheduling)


def widen_blocks():
    """Has the samplers take a row in one block. The interpreter's time goes by their number."""
    from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample
    from vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils import rejection_sample

    for function in (gumbel_sample, rejection_sample):
        code = function.__code__
        wide = tuple(65_536 if value in (1024, 8192) else value for value in code.co_consts)
        function.__code__ = code.replace(co_consts=wide)
