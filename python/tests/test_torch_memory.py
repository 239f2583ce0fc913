"""PyTorch tensors whose memory is not what DLPack says of it, or may not be written."""

import anystride
import pytest
import torch


def misaligned(values):
    """A row-major tensor at an odd address, as a weight that is mapped from a file can be."""
    memory = bytearray(1) + values.contiguous().view(torch.uint8).numpy().tobytes()
    return torch.frombuffer(memory, dtype=values.dtype, offset=1).view(values.shape)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int64, torch.complex128], ids=str)
def test_a_misaligned_tensor_is_copied_in_and_out(dtype):
    x = torch.arange(12).reshape(3, 4).to(dtype)
    for view in (lambda x: x, lambda x: x.T, lambda x: x[1:, ::2], lambda x: x[1].expand(5, 4)):
        assert anystride.matmul(view(misaligned(x)), view(x).T).equal(view(x) @ view(x).T)
    out = misaligned(x)
    assert anystride.add(out[:, 1], x[:, 0], out=out[:, 1]).data_ptr() == out[:, 1].data_ptr()
    assert out.tolist() == [[0, 1, 2, 3], [4, 9, 6, 7], [8, 17, 10, 11]]
    with pytest.raises(ValueError, match="overlap itself"):
        anystride.copy(x, out=out.as_strided((3, 4), (1, 1)))


def test_a_broadcast_tensor_that_must_be_copied_is_not_expanded():
    for one in (misaligned(torch.tensor([-2.0])), torch.tensor([1 + 2j]).conj().imag):
        x = one.expand(1 << 30, 1 << 30)
        assert anystride.einsum(",ij->", torch.ones(()), x, alpha=0).item() == 0
        assert anystride.copy(x[:2, :2]).tolist() == [[-2, -2], [-2, -2]]


def test_a_misaligned_parameter_gets_its_gradient():
    weight = torch.nn.Parameter(misaligned(torch.tensor([1.0, 2])))
    anystride.torch.einsum("i,i", weight, weight).backward()
    assert weight.grad.tolist() == [2, 4]


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[1:], lambda x: x.T, lambda x: x[:, 1]])
@pytest.mark.parametrize("left", [0, 44])
def test_a_tensor_that_reaches_beyond_its_storage_is_refused(view, left):
    x = view(torch.ones(6, 2))
    like = torch.ones_like(x)
    x.untyped_storage().resize_(left)
    for call in (lambda: anystride.add(like, x), lambda: anystride.copy(like, out=x)):
        with pytest.raises(ValueError, match="freed or shrunk|null"):
            call()


@pytest.mark.parametrize("transform", [torch.func.functionalize, torch.vmap, torch.func.grad], ids=lambda f: f.__name__)
def test_a_transforms_stand_in_for_a_tensor_is_refused(transform):
    plain = torch.ones(2, 4)
    for function in (lambda x: anystride.abs(x[..., 1:, :], out=plain), lambda x: anystride.abs(plain, out=x[1:])):
        with pytest.raises((TypeError, ValueError), match="not a strided array in memory|requires grad"):
            transform(function)(torch.ones(3, 3, 4) if transform is torch.vmap else torch.ones(3, 4))


def test_an_inference_tensor_is_written_only_in_inference_mode():
    with torch.inference_mode():
        x = torch.ones(2)
    with pytest.raises(ValueError, match="inference tensor"):
        anystride.add(x, x, out=x)
    assert anystride.add(x, x).tolist() == [2, 2] and x.tolist() == [1, 1]
