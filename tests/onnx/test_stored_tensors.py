"""Every way that a file can store a tensor: typed fields, raw, sparse, and in another file."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.onnx_models import model, node, random_floats, value
from support.tools import peak_kilobytes

NUMERIC_TYPES = [
    name
    for name in TensorProto.DataType.keys()  # noqa: SIM118 (an enum, not a dict)
    if name not in ("UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128")
]


def samples(name):
    """Five values, so that a packed type ends in the middle of a byte."""
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    if name == "FLOAT8E8M0":
        return np.float32([1, 2, 0.5, 4, 1]).astype(dtype)
    return np.int64([1, 0, 3, 2, 1] if name[0] in "UB" else [1, 0, -2, -1, 1]).astype(dtype)


def holding(tensor):
    """A model whose output "y" is the initializer "w", as doubles."""
    proto = model([node("Cast", "w", "y", to=TensorProto.DOUBLE)], [], [value("y")], opset=25)
    is_sparse = isinstance(tensor, onnx.SparseTensorProto)
    (proto.graph.sparse_initializer if is_sparse else proto.graph.initializer).append(tensor)
    return proto


@pytest.mark.parametrize("storage", ["typed", "raw"])
@pytest.mark.parametrize("name", NUMERIC_TYPES)
def test_every_element_type_is_read_from_either_field(run, name, storage):
    array = samples(name)
    typed = helper.make_tensor("w", getattr(TensorProto, name), [5], array)
    tensor = typed if storage == "typed" else numpy_helper.from_array(array, "w")
    assert tensor.HasField("raw_data") == (storage == "raw")
    assert run(holding(tensor))["y"].tolist() == array.astype(float).tolist()


@pytest.mark.parametrize("padding", range(4))
def test_a_large_weight_is_read_at_any_alignment(run, padding):
    weight = random_floats(200, 100)
    proto = holding(numpy_helper.from_array(weight, "w"))
    proto.producer_name = "p" * (padding + 1)
    np.testing.assert_array_equal(run(proto)["y"], weight)


def test_a_large_weight_is_read_from_a_model_in_a_pipe(mi_import, mi_run, tmp_path):
    weight = random_floats(200, 100)
    proto = holding(numpy_helper.from_array(weight, "w"))
    mi_import("-", "-o", tmp_path / "model.mi", stdin=proto.SerializeToString())
    mi_run(tmp_path / "model.mi", "-o", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), weight)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]], ids=["positions", "coordinates"])
def test_a_sparse_initializer_becomes_dense(run, indices):
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    assert run(holding(sparse))["y"].tolist() == [[0, 7, 0], [0, 0, 9]]


@pytest.mark.parametrize("as_node", [False, True])
def test_a_very_sparse_tensor_stays_small_in_the_file(run, tmp_path, as_node):
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    indices = numpy_helper.from_array(np.int64([[0, 5], [999, 3]]))
    sparse = helper.make_sparse_tensor(values, indices, [1000, 2000])
    nodes = [node("Constant", [], "w", sparse_value=sparse)] if as_node else []
    proto = model([*nodes, node("MatMul", "x w", "y")], {"x": [1000]}, [value("y")])
    proto.graph.sparse_initializer.extend([] if as_node else [sparse])
    y = run(proto, x=np.arange(1, 1001, dtype=np.float32))["y"]
    assert y.tolist() == [0, 0, 0, 9000, 0, 7] + [0] * 1994
    assert (tmp_path / "model.mi").stat().st_size < 100_000


def test_a_sparse_index_outside_the_shape_is_invalid(refuses):
    values = numpy_helper.from_array(np.float32([7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([[0, 3]])), [2, 3])
    refuses(holding(sparse), code=3, saying="sparse index 3 is outside")


@pytest.mark.parametrize(
    ("attribute", "contents"),
    [
        ("value_int", 3),
        ("value_ints", [3, 4]),
        ("value_float", 0.5),
        ("value_floats", [0.5, 2.0]),
        ("value_string", "1.5"),
        ("value_strings", ["1.5", "2"]),
    ],
)
def test_a_constant_node_may_hold_numbers_or_strings(run, attribute, contents):
    constant = node("Constant", [], "w", **{attribute: contents})
    nodes = [constant, node("Cast", "w", "y", to=TensorProto.DOUBLE)]
    y = run(model(nodes, [], [value("y")]))["y"]
    np.testing.assert_array_equal(y, np.array(contents).astype(float), strict=True)


@pytest.mark.parametrize(
    ("fields", "code", "saying"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, 3, "takes 12 bytes, but 8 are stored"),
        ({"dims": [3], "float_data": [1]}, 3, "takes 12 bytes, but 4 are stored"),
        ({"dims": [-3]}, 3, 'initializer "w"'),
        ({"dims": [1 << 40, 1 << 40]}, 3, 'initializer "w"'),
        ({"data_type": TensorProto.COMPLEX64, "raw_data": bytes(8)}, 4, "complex numbers"),
        ({"data_type": 99}, 4, "numbered 99"),
    ],
)
def test_a_tensor_that_cannot_be_read_is_named(refuses, fields, code, saying):
    tensor = TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields})
    refuses(holding(tensor), code=code, saying=saying)


def external(name="w", dims=(3,), **entries):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=dims)
    tensor.data_location = TensorProto.EXTERNAL
    for key, text in entries.items():
        tensor.external_data.add(key=key, value=str(text))
    return tensor


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def write_model(path, **entries):
    return write(path, holding(external(**entries)).SerializeToString())


DATA = np.float32([1, 2, 3]).tobytes()


def test_external_data_is_found_beside_the_model_at_any_offset(run, tmp_path):
    write(tmp_path / "m/data/weights.bin", b"x" + DATA + b"more")
    path = write_model(tmp_path / "m/model.onnx", location="data/weights.bin", offset=1, length=12)
    assert run(path)["y"].tolist() == [1, 2, 3]


def test_external_data_is_found_in_a_hugging_face_cache(run, tmp_path):
    write_model(tmp_path / "blobs/aaa", location="model.onnx_data")
    write(tmp_path / "blobs/bbb", DATA)
    folder = tmp_path / "snapshots/main/onnx"
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to("../../../blobs/aaa")
    (folder / "model.onnx_data").symlink_to("../../../blobs/bbb")
    assert run(folder / "model.onnx")["y"].tolist() == [1, 2, 3]


def cache_with_a_store(hub, shared):
    """The files named in `shared` lie in the store that all repositories link into."""
    repository = hub / "models--someone--something"
    model_bytes = holding(external(location="model.data")).SerializeToString()
    for name, digest, contents in [
        ("model.onnx", "aa11", model_bytes),
        ("model.data", "bb22", DATA),
    ]:
        blob = write(repository / "blobs" / digest, contents)
        if name in shared:
            write(hub / "blobs" / digest[:2] / digest, contents)
            blob.unlink()
            blob.symlink_to(f"../../blobs/{digest[:2]}/{digest}")
        (repository / "snapshots/main").mkdir(parents=True, exist_ok=True)
        (repository / "snapshots/main" / name).symlink_to(f"../../blobs/{digest}")
    write(hub / "blobs/.huggingface-shared-blobs", b"1\n")
    return repository / "snapshots/main/model.onnx"


@pytest.mark.parametrize("shared", [["model.onnx"], ["model.data"], ["model.onnx", "model.data"]])
def test_external_data_is_found_when_a_cache_shares_its_blobs(run, tmp_path, shared):
    assert run(cache_with_a_store(tmp_path, shared))["y"].tolist() == [1, 2, 3]


def test_a_folder_of_blobs_without_the_mark_of_a_store_is_not_read(refuses, tmp_path):
    path = cache_with_a_store(tmp_path, ["model.data"])
    (tmp_path / "blobs/.huggingface-shared-blobs").unlink()
    refuses(path, code=3, saying="outside the model's folder")


def test_a_link_out_of_the_store_is_not_followed(refuses, tmp_path):
    path = cache_with_a_store(tmp_path / "hub", ["model.data"])
    (tmp_path / "hub/blobs/bb/bb22").unlink()
    (tmp_path / "hub/blobs/bb/bb22").symlink_to(write(tmp_path / "other.bin", DATA))
    refuses(path, code=3, saying="outside the model's folder")


def test_external_data_of_length_zero_is_as_long_as_its_tensor(run, refuses, tmp_path):
    write(tmp_path / "weights.bin", DATA + DATA)
    path = write_model(tmp_path / "whole.onnx", location="weights.bin", offset=4, length=0)
    assert run(path)["y"].tolist() == [2, 3, 1]
    path = write_model(tmp_path / "cut.onnx", location="weights.bin", offset=16, length=0)
    refuses(path, code=3, saying="is truncated")


@pytest.mark.parametrize("location", ["../other.bin", "a/../../other.bin", "link", "{}/other.bin"])
def test_external_data_may_not_leave_the_folder(refuses, tmp_path, location):
    write(tmp_path / "other.bin", DATA)
    path = write_model(tmp_path / "m/model.onnx", location=location.format(tmp_path))
    (tmp_path / "m/link").symlink_to("../other.bin")
    refuses(path, code=3, saying="outside the model's folder")


@pytest.mark.parametrize(
    ("entries", "saying"),
    [
        ({"location": "missing.bin"}, 'cannot read its data file "missing.bin"'),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "weights.bin", "offset": 4}, "is truncated"),
        ({"location": "weights.bin", "offset": -4}, "no number of bytes"),
        ({"location": "weights.bin", "length": 8}, "takes 12 bytes"),
        ({}, "has no location"),
    ],
)
def test_faulty_external_data_is_invalid(refuses, tmp_path, entries, saying):
    write(tmp_path / "weights.bin", DATA)
    os.mkfifo(tmp_path / "pipe")
    refuses(write_model(tmp_path / "model.onnx", **entries), code=3, saying=saying)


def test_a_model_of_over_2_gib_imports_a_tensor_at_a_time(mi_import, tmp_path):
    count, side = 36, 4096
    size = 4 * side * side
    with (tmp_path / "weights.bin").open("wb") as weights:
        weights.truncate(count * size)  # A hole: it takes no room on the disk.
        for i in range(count):  # Zeros alone would be stored in 16 bits.
            weights.seek(i * size)
            weights.write(np.float32(np.pi).tobytes())
    nodes = [node("MatMul", f"v{i} w{i}", f"v{i + 1}") for i in range(count)]
    proto = model(nodes, {"v0": [1, side]}, {f"v{count}": [1, side]})
    for i in range(count):
        weight = external(f"w{i}", (side, side), location="weights.bin", offset=i * size)
        proto.graph.initializer.append(weight)
    path = write(tmp_path / "model.onnx", proto.SerializeToString())

    with subprocess.Popen(mi_import.command(path, "-o", "-"), stdout=subprocess.PIPE) as process:
        # The last weight is still to be written, so the process is waiting.
        written = sum(len(process.stdout.read(size)) for _ in range(count - 1))
        written += len(process.stdout.read(size // 2))
        peak = peak_kilobytes(process)
        written += len(process.stdout.read())
    assert process.returncode == 0
    assert written > 2**31
    assert peak * 1024 < 2 * size + 500e6
