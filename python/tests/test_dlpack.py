"""Producers of DLPack capsules, built here so that they can do what no library does on request."""

import ctypes as c

import anystride
import numpy as np
import pytest
from libraries import assert_equal


class Tensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Legacy(c.Structure):
    _fields_ = [("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter)]


class Versioned(c.Structure):
    _fields_ = [
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    ]


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))
capsule_name = c.PYFUNCTYPE(c.c_char_p, c.py_object)(("PyCapsule_GetName", c.pythonapi))


class Producer:
    """Exports float32 [1, 2, 3, 4], or as much of it as `extent` says, with null strides."""

    def __init__(self, major=1, flags=0, extent=4, **fields):
        self.values = np.array([1, 2, 3, 4], np.float32)
        self.deleted = 0
        tensor = Tensor(self.values.ctypes.data, 1, 0, 1, 2, 32, 1, (c.c_int64 * 1)(extent))
        for name, value in fields.items():
            setattr(tensor, name, value)
        deleter = Deleter(self.delete)
        self.managed = Versioned(major, 0, None, deleter, flags, tensor) if major else Legacy(tensor, None, deleter)
        self.name = b"dltensor_versioned" if major else b"dltensor"

    def delete(self, _):
        self.deleted += 1

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, **options):
        if options and self.name == b"dltensor":
            raise TypeError("__dlpack__ takes no max_version")
        self.capsule = new_capsule(c.addressof(self.managed), self.name, None)
        return self.capsule


@pytest.mark.parametrize("major", [0, 1])
def test_the_byte_offset_counts_and_the_deleter_runs_once(major):
    x = Producer(major, extent=2, byte_offset=8)
    assert_equal(anystride.copy(x), [3, 4])
    assert x.deleted == 1 and capsule_name(x.capsule) == b"used_" + x.name


def test_the_deleter_may_be_null_and_so_may_an_empty_arrays_data():
    x = Producer(extent=0, data=None)
    x.managed.deleter = Deleter()
    assert anystride.abs(x).shape == (0,)


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"code": 5, "bits": 32, "extent": 2}, TypeError, "not supported"),
        ({"lanes": 4, "extent": 1}, TypeError, "4 lanes"),
        ({"major": 2}, ValueError, "DLPack 2"),
        ({"device_type": 10}, ValueError, r"device \(10, 0\)"),
        ({"data": None, "byte_offset": 8}, ValueError, "null"),
        ({"shape": None}, ValueError, "null"),
        ({"ndim": -1}, ValueError, "-1 axes"),
        ({"extent": -1}, ValueError, "negative"),
        ({"extent": 2, "byte_offset": 1}, ValueError, "multiple of 4"),
    ],
)
def test_a_refused_tensor_is_still_deleted_once(fields, error, message):
    good, bad = Producer(), Producer(**fields)
    with pytest.raises(error, match=message):
        anystride.add(good, bad)
    assert (good.deleted, bad.deleted) == (1, 1)


def test_any_producer_can_be_an_output():
    out = Producer()
    assert anystride.copy(np.zeros(4), out=out) is out
    assert_equal(out.values, [0, 0, 0, 0])


@pytest.mark.parametrize("flags", [1, 2], ids=["read-only", "copied"])
def test_a_flagged_tensor_is_an_input_only(flags):
    assert_equal(anystride.abs(Producer(flags=flags)), [1, 2, 3, 4])
    out = Producer(flags=flags)
    with pytest.raises(ValueError, match="read-only"):
        anystride.copy(np.zeros(4), out=out)
    assert_equal(out.values, [1, 2, 3, 4])
    assert out.deleted == 1
