"""GPU arrays that offer only `__cuda_array_interface__`."""

import anystride
import numpy as np
import pytest
import torch
from libraries import assert_equal, put


class Offered:
    """Its interface is an attribute of the object. NumPy could copy it to the host, which must never be asked."""

    def __init__(self, interface, owner=None, **changes):
        self.__cuda_array_interface__, self.owner = interface | changes, owner

    def __array__(self, dtype=None, copy=None):
        pytest.fail("it was copied to the host")


def offered(tensor, **changes):
    return Offered(tensor.__cuda_array_interface__, tensor, **changes)


EMPTY = {"shape": (0,), "typestr": "<f4", "data": (0, False), "version": 3}


@pytest.mark.parametrize(
    ("changes", "call", "message"),
    [
        ({}, lambda x: anystride.add(x, 1), "no way to make an array of the number 1"),
        ({}, anystride.transpose, "no way to make a view"),
        ({"mask": Offered(EMPTY)}, anystride.abs, "has a mask"),
        ({"typestr": ">f4"}, anystride.abs, "byte-swapped"),
        ({"typestr": "<f16"}, anystride.abs, "float128 is not supported"),
    ],
)
def test_what_the_interface_cannot_do_is_refused_and_nothing_goes_to_the_host(changes, call, message):
    with pytest.raises(TypeError, match=message):
        call(Offered(EMPTY, **changes))


def test_an_object_whose_interface_is_missing_is_on_the_host():
    class Either:
        @property
        def __cuda_array_interface__(self):
            raise AttributeError("it is on the host")

        def __array__(self, dtype=None, copy=None):
            return np.array([-1, 2])

    assert_equal(anystride.abs(Either()), [1, 2])


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch-cuda", "cupy", "jax-gpu"])
def test_another_operand_gives_the_result_its_library(library):
    values = np.arange(12, dtype=np.float32).reshape(3, 4)
    x, other = put("torch-cuda", values), put(library, np.ones((3, 3)), "float32")
    for result, expected in [
        (anystride.matmul(offered(x.T[::2]), other), values.T[::2] @ np.ones((3, 3))),
        (anystride.matmul(other, offered(x)), np.ones((3, 3)) @ values),
    ]:
        assert type(result) is type(other)
        assert_equal(result, expected)


@pytest.mark.gpu
def test_it_is_an_output_and_gives_no_result_of_its_own():
    x = torch.ones(4, device="cuda")
    out = offered(x[::2])
    assert anystride.add(out, out, out=out) is out and x.tolist() == [2, 1, 2, 1]
    with pytest.raises(TypeError, match="pass out="):
        anystride.abs(out)
    with pytest.raises(ValueError, match="read-only"):
        anystride.abs(x, out=offered(x, data=(x.data_ptr(), True)))
    with pytest.raises(ValueError, match="cuda"):
        anystride.add(out, np.ones(2, np.float32))


@pytest.mark.gpu
def test_the_stream_that_it_names_is_awaited():
    x, out, stream = torch.zeros(1000, device="cuda"), torch.zeros(1000, device="cuda"), torch.cuda.Stream()
    anystride.abs(x, out=out)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(1_000_000_000)
        x.fill_(-2)
    assert anystride.abs(offered(x, stream=stream.cuda_stream, version=3), out=out).eq(2).all()
