"""PNNX operators against NumPy. scripts/check pnnx checks many more forms against PyTorch."""

import json

import numpy as np
import pytest
from pnnx_files import one_operator, param_text, write_model
from support.every_way import expect_every_way
from support.onnx_models import random_floats

X = random_floats(2, 4, 6, 6)
CHANNELS = random_floats(4, seed=1)
PER_CHANNEL = CHANNELS[:, None, None]


def normalised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


BLOCKS = X.reshape(2, 4, 3, 2, 3, 2)
NO_END = 2**31 - 1

WITHOUT_WEIGHTS = {
    "nn.Hardsigmoid": np.clip(X / 6 + 0.5, 0, 1),
    "nn.InstanceNorm2d affine=False": normalised(X, (2, 3)),
    "nn.InstanceNorm3d affine=False": normalised(X, (1, 2, 3)),  # One sample, without a batch.
    "F.silu": X / (1 + np.exp(-X)),
    "F.softmin dim=-1": softmax(-X),
    "torch.clamp min=None max=0": np.minimum(X, 0),
    "torch.gt other=0.5": X > 0.5,
    "Tensor.to copy=False dtype=torch.half": X.astype(np.float16),
    "F.max_pool2d kernel_size=2 stride=None return_indices=False": BLOCKS.max((3, 5)),
    "nn.AdaptiveAvgPool2d output_size=(3,3)": BLOCKS.mean((3, 5)),
    "F.adaptive_max_pool2d output_size=(0,4)": np.maximum(
        X[..., [0, 1, 3, 4]], X[..., [1, 2, 4, 5]]
    ),
    "F.pad mode=replicate pad=(1,0,0,2) value=None": np.pad(
        X, [(0, 0), (0, 0), (0, 2), (1, 0)], "edge"
    ),
    "nn.Upsample mode=nearest scale_factor=(2.0,3.0) size=None": X.repeat(2, 2).repeat(3, 3),
    "F.pixel_unshuffle downscale_factor=2": BLOCKS.transpose(0, 1, 3, 5, 2, 4).reshape(2, 16, 3, 3),
    "F.layer_norm normalized_shape=(6,6) eps=1e-5 weight=None bias=None": normalised(X, (2, 3)),
    "torch.flatten start_dim=1 end_dim=2": X.reshape(2, 24, 6),
    "Tensor.permute dims=(0,-1,1,2)": X.transpose(0, 3, 1, 2),
    "Tensor.expand shape=(3,-1,-1,-1,-1)": np.stack([X] * 3),
    f"Tensor.slice dims=(1,3) starts=(0,1) ends=(0,{NO_END}) steps=(0,2) selects=(-1,{NO_END})": X[
        :, -1, :, 1::2
    ],
    "Tensor.slice dims=(0,0) starts=(0,0) ends=(0,0) steps=(0,0) selects=(1,2) #y0=(6,6)f32": X[
        1, 2
    ],
    "Tensor.index expr=[None,[3,0]]": X[:, [3, 0]],
    "torch.roll dims=(2,3) shifts=(-1,8)": np.roll(X, (-1, 8), (2, 3)),
    "torch.std dim=(1) keepdim=False unbiased=True": X.std(1, ddof=1),
    "pnnx.Expression expr=sub(2,mul(add(@0,1.5),neg(@0)))": 2 + (X + 1.5) * X,
    "pnnx.Expression expr=div(@0,sqrt(size(@0,1)))": X / 2,
    "pnnx.Expression expr=[int(div(size(@0,2),4)),floor_divide(-7,2),-1]": [1, -4, -1],
    "pnnx.Expression expr=remainder(@0,0.25)": X % 0.25,
    "pnnx.Expression expr=expm1,@0": np.expm1(X),
}


@pytest.mark.parametrize("operator", WITHOUT_WEIGHTS)
def test_an_operator_computes_what_pytorch_defines(tmp_path, operator):
    expect_every_way(one_operator(tmp_path, operator, X), {"in0": X}, [WITHOUT_WEIGHTS[operator]])


@pytest.mark.parametrize(
    "operator, cuts",
    [
        ("torch.chunk chunks=4", [2, 4]),
        ("torch.split split_size_or_sections=4", [4]),
        ("torch.split split_size_or_sections=(1,5)", [1]),
        ("torch.tensor_split sections=4", [2, 4, 5]),
    ],
)
def test_each_way_of_splitting_sizes_its_parts_by_its_own_rule(tmp_path, operator, cuts):
    model = one_operator(tmp_path, f"{operator} dim=2", X, outputs=len(cuts) + 1)
    expect_every_way(model, {"in0": X}, np.split(X, cuts, 2))


def test_same_padding_of_a_depthwise_convolution_goes_at_the_end(tmp_path):
    operator = "nn.Conv2d bias=True groups=4 kernel_size=(1,2) padding=same padding_mode=circular"
    weight = np.tile(np.array([1, 10], np.float32), (4, 1, 1, 1))
    model = one_operator(tmp_path, operator, X, weight=weight, bias=CHANNELS)
    expect_every_way(model, {"in0": X}, [X + 10 * np.roll(X, -1, 3) + PER_CHANNEL])


def test_a_transposed_convolution_takes_one_sample_without_a_batch(tmp_path):
    operator = "nn.ConvTranspose2d bias=False stride=(2,2)"
    model = one_operator(tmp_path, operator, X[0], weight=np.ones((4, 1, 2, 2), np.float32))
    expect_every_way(model, {"in0": X[0]}, [X[0].sum(0, keepdims=True).repeat(2, 1).repeat(2, 2)])


def test_batch_norm_without_a_scale_uses_its_running_statistics(tmp_path):
    statistics = {"running_mean": CHANNELS, "running_var": np.full(4, 3, np.float32)}
    model = one_operator(tmp_path, "nn.BatchNorm2d affine=False eps=1.0", X, **statistics)
    expect_every_way(model, {"in0": X}, [(X - PER_CHANNEL) / 2])


@pytest.mark.parametrize("batch_first", [True, False])
def test_multihead_attention_is_spelled_with_onnx_operators(
    tmp_path, mi_import, mi_inspect, batch_first
):
    shapes = {
        "in_proj_weight": (18, 6),
        "in_proj_bias": (18,),
        "out_proj.weight": (6, 6),
        "out_proj.bias": (6,),
    }
    w = {key: random_floats(*shape, seed=len(key)) for key, shape in shapes.items()}
    x = X[0]
    projected = (x @ w["in_proj_weight"].T + w["in_proj_bias"]).reshape(4, 6, 3, 2, 3)
    query, key, value = projected.transpose(2, 0, 3, 1, 4)
    heads = softmax(query @ key.swapaxes(2, 3) / np.sqrt(3)) @ value
    result = heads.swapaxes(1, 2).reshape(4, 6, 6) @ w["out_proj.weight"].T + w["out_proj.bias"]
    if not batch_first:
        x, result = x.swapaxes(0, 1), result.swapaxes(0, 1)

    operator = f"nn.MultiheadAttention batch_first={batch_first} bias=True embed_dim=6 num_heads=2"
    model = one_operator(tmp_path, operator, x, **w)
    expect_every_way(model, {"in0": x}, [result])
    mi_import(model, "-O0", "-o", tmp_path / "plain.mi")
    nodes = json.loads(mi_inspect(tmp_path / "plain.mi", "--json").text)["nodes"]
    assert {node["op"] for node in nodes} == {
        "Slice",
        "Transpose",
        "MatMul",
        "Add",
        "Reshape",
        "Mul",
        "Softmax",
    }


def test_an_attention_mask_with_a_row_for_each_sample_hides_padding(tmp_path):
    text = param_text(
        "pnnx.Input tokens 0 1 0 #0=(1,2,1)f32",
        "pnnx.Input padding 0 1 1 #1=(1,2)bool",
        "nn.MultiheadAttention op 2 1 0 1 2 batch_first=True embed_dim=1 num_heads=1 $attn_mask=1"
        " @in_proj_weight=(3,1)f32 @out_proj.weight=(1,1)f32",
        "pnnx.Output output 1 0 2",
    )
    weights = {"op.in_proj_weight": np.ones(3, "f"), "op.out_proj.weight": np.ones(1, "f")}
    inputs = {"in0": np.array([[[1], [2]], [[3], [4]]], "f"), "in1": np.eye(2, dtype=bool)}
    flags = ["--shape=in0=2x2x1", "--shape=in1=2x2"]
    expect_every_way(
        write_model(tmp_path, text, weights), inputs, [[[[2], [2]], [[3], [3]]]], *flags
    )


def test_sizes_that_an_expression_computes_stay_symbolic(tmp_path, mi_inspect):
    text = param_text(
        "pnnx.Input input 0 1 0 #0=(?,4,?,?)f32",
        "pnnx.Expression sizes 1 1 0 1 expr=[int(size(@0,0)),2,int(mul(size(@0,2),2)),size(@0,3)]",
        "Tensor.view view 2 1 0 1 2 $input=0 $shape=1",
        "pnnx.Output output 1 0 2",
    )
    model = write_model(tmp_path, text)
    expect_every_way(model, {"in0": X}, [X.reshape(2, 2, 12, 6)])
    (output,) = json.loads(mi_inspect(model, "--json").text)["outputs"]
    assert output["shape"] == ["batch", 2, "2*in0_dim2", "in0_dim3"]


def test_a_deeply_nested_expression_is_read(tmp_path):
    expression = "abs(" * 5000 + "@0" + ")" * 5000
    expect_every_way(
        one_operator(tmp_path, f"pnnx.Expression expr={expression}", X), {"in0": X}, [abs(X)]
    )


@pytest.mark.parametrize(
    "expression", ["add(@0", "add(@0,1))", "add(@0)", "@1", "add(@0,x)", "", "neg(None)"]
)
def test_a_malformed_expression_is_refused(tmp_path, mi_import, expression):
    model = one_operator(tmp_path, f"pnnx.Expression expr={expression}", X)
    mi_import.refuses(model, "--check", code=3, saying="line 4")
