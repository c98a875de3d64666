"""Runs five operators of a library that is installed as it comes, forward and backward, beside plain PyTorch.

libraries.py liger | fla | gems
"""

import sys

import torch
import torch.nn.functional as F


def compare(name, ours, theirs, *inputs):
    results = []
    for function in (ours, theirs):
        leaves = [each.clone().requires_grad_(each.is_floating_point()) for each in inputs]
        # Some operators overwrite their input, or the gradient that they are given.
        out = function(*(each.clone() for each in leaves))
        value = out.detach().clone()
        out.backward(torch.randint(-1, 2, out.shape, generator=torch.Generator().manual_seed(1)).float())
        results.append([value, *(each.grad for each in leaves if each.requires_grad)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4, msg=lambda text: f"{name}: {text}")
    print(f"{name}: right", flush=True)


def rms_norm(x, weight):
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias, 1e-6)


def swiglu(gate, x):
    return F.silu(gate) * x


def liger(x, y, weight, bias, labels):
    from liger_kernel.transformers import functional as liger

    compare("rms_norm", lambda *each: liger.liger_rms_norm(*each, 1e-6), rms_norm, x, weight)
    compare("layer_norm", lambda *each: liger.liger_layer_norm(*each, 1e-6), layer_norm, x, weight, bias)
    compare("swiglu", liger.liger_swiglu, swiglu, x, y)
    compare("geglu", liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b, x, y)
    compare("cross_entropy", liger.liger_cross_entropy, F.cross_entropy, x, labels)


def fla(x, y, weight, bias, labels):
    from fla.modules import L2Norm, LayerNorm, RMSNorm, activations
    from fla.ops.simple_gla import chunk_simple_gla

    def with_weights(module):
        return lambda x, *weights: torch.func.functional_call(
            module, dict(zip(["weight", "bias"], weights, strict=False)), x
        )

    def linear_attention(q, k, v):
        scores = torch.einsum("bthd,bshd->bhts", q, k).tril() * q.shape[-1] ** -0.5
        return torch.einsum("bhts,bshd->bthd", scores, v)

    compare("rms_norm", with_weights(RMSNorm(200, eps=1e-6)), rms_norm, x, weight)
    compare("layer_norm", with_weights(LayerNorm(200, bias=True, eps=1e-6)), layer_norm, x, weight, bias)
    compare("swiglu", activations.swiglu, swiglu, x, y)
    compare("l2_norm", L2Norm(), lambda x: F.normalize(x, dim=-1), x)
    # Its dots are tf32 on gfx942, which holds these sums exactly.
    heads = torch.randint(-1, 2, (3, 1, 80, 1, 16)).float()
    compare("chunk_simple_gla", lambda *each: chunk_simple_gla(*each)[0], linear_attention, *heads)


def gems(x, y, weight, bias, labels):
    import triton_red

    flag_gems = triton_red.import_flag_gems()

    def check(name, function, *inputs):
        """FlagGems takes PyTorch's own operators over, so it must stay on until the gradients are made."""
        leaves = [[each.clone().requires_grad_(each.is_floating_point()) for each in inputs] for _ in range(2)]
        want = function(*leaves[0])
        seed = torch.randn(want.shape)
        want.backward(seed)
        counts = [len(triton_red.compiled_kernels())]
        with flag_gems.use_gems():
            got = function(*leaves[1])
            counts.append(len(triton_red.compiled_kernels()))
            got.backward(seed)
        assert counts[0] < counts[1] < len(triton_red.compiled_kernels()), f"{name} ran no kernel of its own"
        gradients = [[each.grad for each in side if each.requires_grad] for side in leaves]
        torch.testing.assert_close([got, *gradients[1]], [want, *gradients[0]], rtol=1e-4, atol=1e-4)
        print(f"{name}: right", flush=True)

    check("softmax", lambda x: torch.softmax(x, -1), x)
    check("log_softmax", lambda x: torch.log_softmax(x, -1), x)
    check("layer_norm", layer_norm, x, weight, bias)
    check("gelu", F.gelu, x)
    check("silu", F.silu, x)


if __name__ == "__main__":
    torch.manual_seed(0)
    run = {"liger": liger, "fla": fla, "gems": gems}[sys.argv[1]]
    run(*torch.randn(2, 6, 200), *torch.randn(2, 200), torch.randint(200, (6,)))
