"""Checks the mode for cards on an NVIDIA card. Run it twice, so that the second run finds the caches filled."""

import warnings

import torch
import triton
import triton.language as tl
import triton_red


def kernels_run_by(function, *inputs):
    """Runs it forward and backward. Gives its results, and the names of the Triton kernels that the card saw."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        out = function(*inputs)
        results = [out, *torch.autograd.grad(out.square().sum(), inputs)]
        torch.cuda.synchronize()
    return results, {event.key for event in profile.key_averages() if event.key.startswith("triton_")}


def check_inductor():
    """Its workers and its cache have all met Triton's compiler first."""
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0, norm_first=True).cuda()
    x = torch.randn(64, 8, 128, device="cuda", requires_grad=True)
    theirs, _ = kernels_run_by(torch.compile(layer), x)
    torch._inductor.async_compile.AsyncCompile.wait_pool_ready()
    triton_red.compile_for_card()
    torch._inductor.async_compile.AsyncCompile.wait_pool_ready()
    torch.compiler.reset()
    ours, names = kernels_run_by(torch.compile(layer), x)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)
    compilers = {kernel.name: kernel.compiler for kernel in triton_red.compiled_kernels()}
    assert names and all(compilers.get(name) == "red-opt" for name in names), (names, compilers)
    print(f"Inductor: red-opt built all {len(names)} kernels")


@triton.jit
def with_assembly(x, bytes_in, out, narrow):
    lanes = tl.arange(0, 1024)
    values = tl.load(x + lanes)
    tanh = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [values], tl.float32, True, 1)
    text: tl.constexpr = "bfe.u32 $0, $4, 0, 8; bfe.u32 $1, $4, 8, 8; bfe.u32 $2, $4, 16, 8; bfe.u32 $3, $4, 24, 8;"
    wide = tl.inline_asm_elementwise(text, "=r,=r,=r,=r,r", [tl.load(bytes_in + lanes)], tl.int32, True, 4)
    tl.store(out + lanes, tanh + wide + (tl.extra.cuda.globaltimer() < 0) + (tl.extra.cuda.smid() < 0))
    tl.store(narrow + lanes, values.to(tl.float8e4b15).to(tl.float32))


def check_assembly():
    from triton_red import language

    x, small = torch.randn(1024, device="cuda"), torch.randint(256, (1024,), device="cuda", dtype=torch.uint8)
    out, narrow = torch.empty(2, 1024, device="cuda")
    kernel = with_assembly[(1,)](x, small, out, narrow)
    assert "linalg" in kernel.asm and "tanh.approx" in kernel.asm["ptx"] and hasattr(kernel.metadata, "red_launch_info")
    torch.testing.assert_close(out, x.tanh() + small, rtol=0, atol=2e-3)
    # NVIDIA's own assembly converts here, so this also shows what the CPU must give.
    bits = x.view(torch.int32).bitwise_and(-(1 << 13)).view(torch.float32).half().view(torch.int16).int()
    size = ((bits & 0x7FFF).clamp(max=language.LARGEST) + 0x40) >> 7 << 7
    assert torch.equal(narrow, size.short().view(torch.float16).float().copysign(x))
    print("inline assembly: right")


@triton.jit
def double(x):
    lanes = tl.arange(0, 1024)
    tl.store(x + lanes, 2 * tl.load(x + lanes))


@triton.jit
def refused(x):
    lanes = tl.arange(0, 16384)
    constraints: tl.constexpr = TIED
    tl.store(x + lanes, tl.inline_asm_elementwise("", constraints, [tl.load(x + lanes) + 1], tl.int8, True, 128))


TIED = tl.constexpr(",".join(["=r"] * 32 + list(map(str, range(32)))))


def check_fallback():
    x, small = torch.ones(1024, device="cuda"), torch.zeros(16384, device="cuda", dtype=torch.int8)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for _ in range(2):
            double[(1,)](x, num_ctas=2)
            refused[(1,)](small)
    messages = [str(each.message) for each in warned if each.category is triton_red.FallbackWarning]
    assert (x == 4).all() and (small == 2).all() and len(messages) == 2, messages
    print(*messages, sep="\n")


if __name__ == "__main__":
    check_inductor()
    check_assembly()
    check_fallback()
