"""Usage: samples.py DEVICE DTYPE OPERATOR... Runs PyTorch's own samples with all calls forced to us."""

import sys

import anystride
import torch
from anystride.torch import _kernels, _routing
from torch.testing._internal.common_methods_invocations import op_db


def is_inexact(x):
    return isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())


def results(op, sample):
    """The value, and the gradients of a weighted sum of it."""
    leaves = []

    def leaf(x):
        if is_inexact(x):
            leaves.append(x := x.detach().requires_grad_())
        return x

    sample = sample.transform(leaf)
    value = op(sample.input, *sample.args, **sample.kwargs)
    weights = (torch.arange(value.numel(), device=value.device) % 5 - 2).view(value.shape).to(value.dtype)
    if not value.requires_grad:
        return [value]
    return [value, *torch.autograd.grad(value, leaves, weights, allow_unused=True, materialize_grads=True)]


def widened(x):
    return x.to(torch.promote_types(x.dtype, torch.float64)) if is_inexact(x) else x


def main(device, dtype, *names):
    _kernels.LEAST_WORK = _routing.CPU_LEAST_WORK = _routing.LARGE = 0
    dtype, compared = getattr(torch, dtype), 0
    for op in (op for op in op_db if op.name in names and op.supports_dtype(dtype, device)):
        samples = list(op.sample_inputs(device, dtype))
        for sample in samples + [sample.noncontiguous() for sample in samples[::3]]:
            theirs, truths = results(op, sample), results(op, sample.transform(widened))
            with anystride.enabled():
                ours = results(op, sample)
            assert (ours[0].dtype, ours[0].stride()) == (theirs[0].dtype, theirs[0].stride()), (op.name, sample)
            for our, their, truth in zip(ours, theirs, truths, strict=True):
                assert torch.equal(our.isfinite(), their.isfinite()), (op.name, sample)
                ours_off, theirs_off, size = (x[their.isfinite()].norm() for x in (our - truth, their - truth, truth))
                assert ours_off <= 2 * theirs_off + 16 * torch.finfo(dtype).eps * size, (op.name, sample, our, their)
            compared += 1
    print(f"{compared} samples", anystride.report(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
