"""Where PyTorch differs from the obvious ONNX spelling, and lines that have two readings.

The expected values are PyTorch 2.13's, or come from NumPy where the two agree by definition.
"""

import numpy as np
import pytest
from pnnx_files import one_operator
from support.onnx_models import random_floats
from support.runs import load_arrays

NAN, INF = np.nan, np.inf
f32 = np.float32
SMALL = f32([1e-10, -1e-6, 0.3, 20])
ROW = np.arange(9, dtype=f32).reshape(1, 1, 9)
SQUARE = np.arange(81, dtype=f32).reshape(1, 1, 9, 9)
E = "pnnx.Expression expr="

CALLS = [
    (E + "remainder(@0,-7.0)", [f32([1e9, -3, 1e30])], f32([1e9, -3, 1e30]) % f32(-7)),
    (
        E + "floor_divide(@0,@1)",
        [f32([1, -1, INF, 3]), f32([0.1, INF, 2, 0])],
        f32([9, -1, NAN, INF]),
    ),
    (E + "floor_divide(@0,3)", [np.int8([-128, 127])], np.int8([-43, 42])),
    (E + "div(@0,2) #y0=(2)i64", [np.int64([-3, 3])], np.int64([-2, 1])),
    (E + "div(@0,-4)", [np.uint8([2])], f32([-0.5])),
    (E + "log1p,@0", [SMALL], np.log1p(SMALL)),
    (E + "expm1,@0", [SMALL], np.expm1(SMALL)),
    (E + "sign(@0)", [f32([NAN, -2])], f32([0, -1])),
    (E + "add(@0,@1)", [np.uint8([200]), np.int8([100])], np.int16([300])),
    (E + "mul(@0,1e5)", [np.float16([0, 0.25])], np.float16([0, 25000])),
    (E + "mul(@0,2)", [np.int32(3)], np.int32(6)),
    ("torch.eq other=0.3", [np.float64([0.3, f32(0.3)])], np.array([True, False])),
    ("torch.clamp min=0 $max=x1", [f32([1]), f32(NAN)], f32([NAN])),
    ("F.hardshrink lambd=0.5", [f32([NAN, 0.5, -2])], f32([NAN, 0, -2])),
    ("F.softshrink lambd=0.5", [f32([NAN, 0.5, -2])], f32([NAN, 0, -1.5])),
    ("torch.logsumexp dim=(0)", [np.int64([1, 1])], f32(1 + np.log(2))),
    ("torch.cumsum dim=0 #y0=(2)i64", [f32([1.5, 1.5])], np.int64([1, 2])),
    ("torch.std dim=(0) unbiased=False", [f32([1e30, -1e30])], f32(1e30)),
    ("torch.var dim=(0) unbiased=3", [f32([1, 2])], f32(INF)),
    ("torch.argmin dim=None keepdim=True", [f32([[[3, 1], [0, 0]]])], np.int64([[[2]]])),
    ("F.normalize", [f32([[[3], [4]], [[0], [2]]])], f32([[[0.6], [0.8]], [[0], [1]]])),
    ("F.pad mode=reflect pad=(2,-7)", [ROW], f32([[[2, 1, 0, 1]]])),
    ("torch.addmm alpha=0 beta=1", [f32([5]), f32([[NAN]]), f32([[1]])], f32([[5]])),
    ("Tensor.reshape_as", [np.zeros((2, 0), f32), np.zeros((0, 3), f32)], np.zeros((0, 3), f32)),
    ("F.interpolate mode=linear scale_factor=1.1", [ROW], ROW),
    ("F.interpolate mode=nearest scale_factor=1.1", [ROW], ROW[..., [0, 0, 1, 2, 3, 4, 5, 6, 7]]),
    ("F.interpolate scale_factor=(1.1,2.1)", [SQUARE], SQUARE.repeat(2, 3)),
    ("F.interpolate scale_factor=1.33333337", [ROW], ROW[..., np.arange(12) * 3 // 4]),
    ("F.interpolate size=82", [ROW[..., :2]], f32([[[0] * 42 + [1] * 40]])),
    (
        "F.scaled_dot_product_attention $attn_mask=x3",
        [f32([[NAN], [1], [1]]), f32([[1]]), f32([[7]]), np.array([[True], [False], [True]])],
        f32([[NAN], [0], [7]]),
    ),
]


@pytest.mark.parametrize(("line", "inputs", "expected"), CALLS, ids=[each[0] for each in CALLS])
def test_an_awkward_call_gives_the_answer_of_pytorch(tmp_path, mi_run, line, inputs, expected):
    np.savez(tmp_path / "in.npz", *inputs)
    model = one_operator(tmp_path, line, *inputs)
    (found,) = load_arrays(mi_run(model, "-i", tmp_path / "in.npz", "-o", "-").stdout)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=1e-5)


CUBE = random_floats(3, 3, 3)
ATTENTION = "nn.MultiheadAttention batch_first=True embed_dim=3 num_heads=1"
PROJECTIONS = {"in_proj_weight": random_floats(9, 3), "out_proj.weight": random_floats(3, 3)}
SELECTS = "Tensor.slice dims=(0,1) starts=(0,0) ends=(0,0) steps=(0,0) selects=(1,2)"


@pytest.mark.parametrize(
    ("line", "inputs", "saying"),
    [
        (ATTENTION, [CUBE, CUBE], "which was given twice"),
        (f"{ATTENTION} $attn_mask=x1", [CUBE, CUBE[0]], "key_padding_mask alike"),
        (f"{ATTENTION} $attn_mask=x2", [CUBE[:2], CUBE[0], CUBE[0, :2]], "two masks"),
        (f"{SELECTS} #y0=(3)f32", [CUBE], "the shapes fit both"),
        (
            "F.instance_norm $running_mean=x1 $running_var=x1",
            [CUBE, *CUBE[0, :2]],
            "use_input_stats",
        ),
        ("F.interpolate size=(2) scale_factor=(2.0)", [CUBE], '"scale_factor" is not supported'),
        ("F.interpolate size=(2) mode=linear", [CUBE.astype("u1")], "only floats"),
        ("torch.cat dim=0 $out=x1", [CUBE, CUBE], "no known meaning"),
    ],
)
def test_a_line_that_could_be_misread_is_refused(tmp_path, mi_import, line, inputs, saying):
    model = one_operator(tmp_path, line, *inputs, **(PROJECTIONS if ATTENTION in line else {}))
    mi_import.refuses(model, "-o", tmp_path / "model.mi", code=4, saying=saying)


def test_real_results_are_not_cut_to_a_declared_integer(tmp_path, mi_import):
    model = one_operator(tmp_path, E + "mul(@0,0.5) #y0=(3,3,3)i64", CUBE)
    mi_import.refuses(model, "--check", code=3, saying="declared as int64")


@pytest.mark.parametrize("line", ["torch.gather dim=0", "torch.index_select dim=0", "F.embedding"])
def test_a_negative_index_is_an_error_where_pytorch_makes_it_one(tmp_path, mi_run, line):
    inputs = [CUBE[0, 0], np.int64([1, -1])][:: -1 if "embedding" in line else 1]
    np.savez(tmp_path / "in.npz", *inputs)
    model = one_operator(tmp_path, line, *inputs)
    mi_run.refuses(model, "-i", tmp_path / "in.npz", code=3, saying="index")
