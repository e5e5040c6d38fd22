"""Reading PNNX files: their forms, their ends and sizes, and what is refused."""

import json
import zipfile

import numpy as np
import pytest
from pnnx_files import param_text, type_of, write_classic, write_model, write_zip64
from support.every_way import expect_every_way
from support.onnx_models import random_floats
from support.tools import ROOT

WEIGHTS = {"fc.weight": random_floats(3, 4), "fc.bias": random_floats(3, seed=1)}
MLP = param_text(
    "pnnx.Input input 0 1 0 #0=(1,4)f32",
    "nn.Linear fc 1 1 0 1 bias=True in_features=4 @bias=(3)f32 @weight=(3,4)f32 #1=(1,3)f32",
    "F.leaky_relu act 1 1 1 2 negative_slope=2.500000e-01 $input=1 #1=(1,3)f32 #2=(1,3)f32",
    "pnnx.Output output 1 0 2",
)
ROWS = random_floats(8, 4, seed=2)
HIDDEN = ROWS @ WEIGHTS["fc.weight"].T + WEIGHTS["fc.bias"]
RESULT = np.where(HIDDEN < 0, HIDDEN / 4, HIDDEN)


@pytest.mark.parametrize("write_archive", [write_classic, write_zip64])
@pytest.mark.parametrize(
    "text",
    [
        MLP,
        MLP.replace("\n", "\r\n"),
        MLP.replace(" ", " \t  ").replace("\n", " \n\n"),
        "\ufeff" + MLP.rstrip(),
    ],
    ids=["plain", "crlf", "spaced", "bom"],
)
def test_every_form_of_the_two_files_gives_the_same_answer(tmp_path, text, write_archive):
    model = write_model(tmp_path, text, WEIGHTS, write_archive)
    expect_every_way(model, {"in0": ROWS[:1]}, [RESULT[:1]])


def test_an_open_size_is_symbolic(tmp_path, mi_inspect):
    model = write_model(tmp_path, MLP.replace("(1,", "(?,"), WEIGHTS)
    summary = json.loads(mi_inspect(model, "--json").text)
    ends = [(end["name"], end["shape"]) for end in summary["inputs"] + summary["outputs"]]
    assert ends == [("in0", ["batch", 4]), ("out0", ["batch", 3])]
    expect_every_way(model, {"in0": ROWS}, [RESULT])


def test_another_batch_size_is_carried_through_reshapes_and_folded_tokens(tmp_path):
    text = param_text(
        "pnnx.Input input 0 1 0 #0=(1,4)f32",
        "Tensor.view halves 1 1 0 1 shape=(2,2) #1=(2,2)f32",
        "Tensor.reshape rows 1 1 1 2 shape=(1,-1,2) #2=(1,2,2)f32",
        "pnnx.Attribute token 0 1 3 @data=(1,1,2)f32 #3=(1,1,2)f32",
        "torch.cat join 2 1 3 2 4 dim=1 #4=(1,3,2)f32",
        "pnnx.Output output 1 0 4",
    )
    model = write_model(tmp_path, text, {"token.data": np.ones(2, np.float32)})
    result = np.concatenate([np.ones((8, 1, 2)), ROWS.reshape(8, 2, 2)], 1)
    expect_every_way(model, {"in0": ROWS}, [result], "--shape", "in0=8x4")


def test_a_model_is_cut_at_operands(tmp_path):
    model = write_model(tmp_path, MLP, WEIGHTS)
    expect_every_way(model, {"in0": ROWS[:1]}, [HIDDEN[:1]], "--outputs", "1")
    expect_every_way(model, {"1": HIDDEN[:1]}, [RESULT[:1]], "--inputs", "1")


def test_tuples_are_flattened_into_outputs(tmp_path):
    text = param_text(
        "pnnx.Input first 0 1 a #a=(8,4)f32",
        "pnnx.Input second 0 1 b #b=(8,3)f32",
        "prim::TupleConstruct pair 2 1 a b ab",
        "prim::TupleUnpack apart 1 2 ab c d",
        "prim::TupleConstruct all 2 1 d ab nested",
        "pnnx.Output output 1 0 nested",
    )
    expect_every_way(
        write_model(tmp_path, text), {"in0": ROWS, "in1": HIDDEN}, [HIDDEN, ROWS, HIDDEN]
    )


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i8", "i4", "i2", "i1", "u1", "?", "bf16"])
def test_weights_of_every_type_are_read(tmp_path, dtype):
    values = np.array([1, 0, 1], np.float32) if dtype == "?" else np.array([3, 0, 100], np.float32)
    stored = values.view(np.uint16)[1::2] if dtype == "bf16" else values.astype(dtype)
    text = param_text(
        "pnnx.Input input 0 1 0 #0=(8,3)f32",
        f"pnnx.Attribute w 0 1 1 @data={'(3)bf16' if dtype == 'bf16' else type_of(stored)}",
        "pnnx.Expression sum 2 1 0 1 2 expr=add(@0,@1) #2=(8,3)f32",
        "pnnx.Output output 1 0 2",
    )
    expect_every_way(
        write_model(tmp_path, text, {"w.data": stored}), {"in0": HIDDEN}, [HIDDEN + values]
    )


@pytest.mark.parametrize(
    "old, new, saying",
    [
        ("4 3\n", "5 3\n", "line 2: it counts 5 operators"),
        ("4 3\n", "4 4\n", "line 2: it counts 4 operators and 4 operands"),
        ("4 3\n", "four\n", "line 2: expected the counts"),
        ("fc 1 1", "fc 2 1", "line 4: the counts of inputs and outputs"),
        ("fc 1 1 0 1", "fc 1 1 7 1", 'line 4: no earlier line defines operand "7"'),
        ("output 1 0 2", "output 1 1 2 1", 'line 6: operand "1" is defined twice'),
        ("nn.Linear fc", "nn.Linear other", 'has no weight "other.bias"'),
        ("@weight=(3,4)", "@weight=(3,5)", "takes 60 bytes, but has 48"),
        ("@weight=(3,4)", "@weight=(4,3)", 'line 4: nn.Linear "fc"'),
        ("@weight=(3,4)f32", "@weight=(3,4)f31", '"f31" is not an element type'),
        (" @bias=(3)f32", "", "bias=True, but no @bias"),
        ("#2=(1,3)", "#2=(1,2)", 'line 5: F.leaky_relu "act": it gives float32 [1,3]'),
        ("2.500000e-01", "0,25", '"negative_slope" must be numeric, but is "0,25"'),
        ("$input=1", "negative_slope=1", "it is given twice"),
        ("$input=1", "stray", 'line 5: expected key=value, but found "stray"'),
        (" #0=(1,4)f32", "", "give one with --shape in0=SHAPE"),
        ("pnnx.Input", "Input", "line 3: this is an ncnn model"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(tmp_path, mi_import, old, new, saying):
    model = write_model(tmp_path, MLP.replace(old, new), WEIGHTS)
    mi_import.refuses(model, "-o", tmp_path / "model.mi", code=3, saying=saying)
    assert not (tmp_path / "model.mi").exists()


@pytest.mark.parametrize(
    "damage, saying",
    [
        (lambda data: data[:-30], "truncated or damaged"),
        (lambda data: data[40:], "truncated or damaged"),
        (lambda data: data[:80] + b"\x55" + data[81:], "checksum does not match"),
        (lambda data: b"", 'has no weight "fc.bias"'),
    ],
)
def test_a_damaged_archive_is_refused(tmp_path, mi_import, damage, saying):
    model = write_model(tmp_path, MLP, WEIGHTS)
    archive = model.with_suffix(".bin")
    archive.write_bytes(damage(archive.read_bytes()))
    mi_import.refuses(model, "-o", tmp_path / "model.mi", code=3, saying=saying)


def test_a_compressed_archive_is_read_and_a_missing_one_is_named(tmp_path, mi_import):
    model = write_model(tmp_path, MLP, WEIGHTS)
    write_classic(model.with_suffix(".bin"), WEIGHTS, zipfile.ZIP_DEFLATED)
    expect_every_way(model, {"in0": ROWS[:1]}, [RESULT[:1]])
    model.with_suffix(".bin").unlink()
    mi_import.refuses(model, "--check", code=3, saying="model.pnnx.bin")


def test_everything_unsupported_is_listed_at_once(tmp_path, mi_import):
    text = param_text(
        "pnnx.Input input 0 1 0 #0=(1,4)f32",
        "torch.lgamma first 1 1 0 1 #1=(1,4)f32",
        "F.relu odd 1 1 1 2 colour=red #2=(1,4)f32",
        "pnnx.Expression angle 1 1 2 3 expr=atan2(@0,1)",
        "pnnx.Expression nothing 0 1 n expr=None",
        "pnnx.Expression word 0 1 w expr=nearest",
        "torch.lgamma second 3 1 3 n w 4",
        "pnnx.Output output 1 0 4",
    )
    message = mi_import.refuses(write_model(tmp_path, text), "-o", tmp_path / "model.mi", code=4)
    for part in ["torch.lgamma (2 nodes)", 'line 5: the argument "colour"', '"atan2"']:
        assert part in message


def test_the_manual_lists_the_operators_that_mi_inspect_lists(mi_inspect):
    names = [line.split()[0] for line in mi_inspect("--ops").text.splitlines() if "PNNX" in line]
    assert {"nn.Conv2d", "F.interpolate", "pnnx.Expression", "Tensor.view"} <= set(names)
    manual = (ROOT / "docs" / "pnnx.md").read_text().partition("## Operators")[2]
    rows = [line.split("|")[1:3] for line in manual.splitlines() if line.startswith("| `")]
    listed = {
        prefix.strip(" `") + name.strip() for prefix, cell in rows for name in cell.split(",")
    }
    assert listed == set(names)
