"""npz files as other programs write and read them."""

import zipfile

import numpy as np
import pytest
from support.onnx_models import model, node, random_floats

X = random_floats(300, 7)


@pytest.fixture
def negation(save_model):
    return save_model(model([node("Neg", "x", "größe")], {"x": None}, {"größe": None}))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_zip64_sizes_and_offsets_are_read(mi_run, negation, tmp_path, monkeypatch, save):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        save(tmp_path / "in.npz", x=X)
    assert b"PK\6\6" in (tmp_path / "in.npz").read_bytes()
    mi_run(negation, "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["größe"], -X)


def test_an_archive_has_the_same_bytes_in_every_time_zone(mi_run, negation, tmp_path):
    np.save(tmp_path / "x.npy", X)
    command = [negation, "-i", tmp_path / "x.npy", "--format", "npz"]
    assert len({mi_run(*command, env={"TZ": zone}).stdout for zone in ["UTC0", "A-13", "B9"]}) == 1
