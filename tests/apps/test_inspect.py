"""mi-inspect's listings, plans and comparisons."""

import json
import re

import numpy as np
import onnx
import pytest
from support.onnx_models import graph, mlp, model, node, random_floats, value
from support.tools import ROOT

MLP_PARAMETERS = 4 * 8 + 8 + 8 * 3 + 3


def rows(finished):
    return [line.split("\t") for line in finished.text.splitlines()]


@pytest.fixture
def diamond(save_model):
    """Its nodes are stored out of order."""
    nodes = [
        node("Add", "b c", "y", "join"),
        node("Relu", "x", "a", "top"),
        node("Sin", "a", "b", "left"),
        node("Mul", "a a", "c", "right"),
    ]
    return save_model(model(nodes, {"x": [2, 5]}, {"y": [2, 5]}))


def test_the_summary_has_ports_operators_and_costs(mi_inspect, mlp_onnx):
    text = mi_inspect(mlp_onnx, "-O0").text
    for line in [
        r"x +float32 \[batch,4\]",
        r"y +float32 \[batch,3\]",
        rf"Gemm +2 +{MLP_PARAMETERS} .*",
        r"graph +3 nodes, 2 edges, 1 root, 1 leaf",
        rf"parameters +{MLP_PARAMETERS}",
        rf"weights +{4 * MLP_PARAMETERS} B",
        r"FLOPs +\d+ with batch=1",
        r"activations +\d+ B with batch=1",
    ]:
        assert re.search(f"^{line}$", text, re.MULTILINE), line


def test_topo_lists_nodes_in_an_order_that_can_run(mi_inspect, diamond):
    listed = rows(mi_inspect(diamond, "-O0", "--topo"))
    assert [row[:2] for row in listed] == [
        ["0", "top"],
        ["1", "left"],
        ["2", "right"],
        ["3", "join"],
    ]
    assert listed[3][2:] == ["Add", "b,c", "y", "float32 [2,5]", "0", "10", "120"]


def test_edges_roots_and_leaves_agree_in_text_and_json(mi_inspect, diamond):
    described = json.loads(mi_inspect(diamond, "-O0", "--json").text)
    edges = [
        ["top", "left", "a"],
        ["top", "right", "a"],
        ["top", "right", "a"],
        ["left", "join", "b"],
        ["right", "join", "c"],
    ]
    assert [row[:3] for row in rows(mi_inspect(diamond, "-O0", "--edges"))] == edges
    assert [[edge["from"], edge["to"], edge["tensor"]] for edge in described["edges"]] == edges
    for flag, name in [("roots", "top"), ("leaves", "join")]:
        assert [row[1] for row in rows(mi_inspect(diamond, "-O0", f"--{flag}"))] == [name]
        assert described[flag] == [name]


@pytest.mark.parametrize("level", ["-O0", "-O1"])
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_costs_follow_the_formulas_and_ignore_padding(mi_inspect, save_model, level, groups):
    nodes = [
        node("Conv", "x filter", "a", group=groups),
        node("Flatten", "a", "b"),
        node("MatMul", "b matrix", "y"),
    ]
    weights = {"filter": random_floats(6, 6 // groups, 3, 3), "matrix": random_floats(150, 17)}
    path = save_model(model(nodes, {"x": ["n", 6, 7, 7]}, {"y": None}, weights))
    described = json.loads(mi_inspect(path, level, "--json", "--dim", "n=3").text)
    assert described["parameters"] == weights["filter"].size + weights["matrix"].size
    assert described["flops"] == 3 * 2 * (weights["filter"].size * 5 * 5 + 150 * 17)
    assert described["assumptions"] == []


def test_a_shared_weight_counts_once_in_the_total(mi_inspect, save_model):
    nodes = [node("Add", "x w", "a", "first"), node("Mul", "a w", "y", "second")]
    path = save_model(model(nodes, {"x": [7]}, {"y": [7]}, {"w": random_floats(7)}))
    table = mi_inspect(path, "--nodes").text
    assert re.search(r"second +Mul +float32 \[7\] +7 +7 +50.0% +84 B", table)
    assert re.search(r"parameters +7\n", table)


def test_sizes_that_cannot_be_one_are_the_least_that_fit(mi_inspect, save_model):
    weights = {"w": random_floats(1, 1, 3, 3)}
    path = save_model(
        model([node("Conv", "x w", "y")], {"x": [1, 1, "h", "w"]}, {"y": None}, weights)
    )
    assert json.loads(mi_inspect(path, "--json").text)["assumptions"] == ["h=3", "w=3"]
    mi_inspect(path, "--plan")


def test_an_image_with_free_sides_is_costed_at_a_usual_size(mi_inspect, save_model):
    path = save_model(model([node("Sin", "x", "y")], {"x": ["n", 3, "h", "w"]}, {"y": None}))
    described = json.loads(mi_inspect(path, "--json").text)
    assert described["assumptions"] == ["h=224", "n=1", "w=224"]
    assert described["flops"] == 3 * 224 * 224


def test_json_holds_attributes_and_bodies(mi_inspect, save_model):
    def branch(op):
        return graph([node(op, "x", "r", f"in {op}")], {}, {"r": [2]})

    choice = node("If", "c", "a", "choice", then_branch=branch("Sin"), else_branch=branch("Cos"))
    nodes = [choice, node("LeakyRelu", "a", "y", alpha=0.25)]
    path = save_model(model(nodes, [value("c", [], bool), value("x", [2])], {"y": [2]}))
    first, second = json.loads(mi_inspect(path, "--json").text)["nodes"]
    assert [each["name"] for each in first["attributes"]["else_branch"]["nodes"]] == ["in Cos"]
    assert first["flops"] is None
    assert second["attributes"] == {"alpha": 0.25}
    assert "not counting 1 node" in mi_inspect(path).text


def test_a_model_that_cannot_run_is_still_listed(mi_inspect, save_model):
    nodes = [node("Relu", "x", "a"), node("Warp", "a", "b", domain="acme"), node("Sin", "b", "y")]
    path = save_model(model(nodes, {"x": [2]}, {"y": [2]}))
    finished = mi_inspect(path, "--topo")
    assert [row[2].split(".")[-1] for row in rows(finished)] == ["Relu", "Warp", "Sin"]
    assert "warning" in finished.stderr
    assert "Warp (unsupported)" in mi_inspect("-", stdin=path.read_bytes()).text
    assert "octagon" in mi_inspect(path, "--dot").text
    mi_inspect.refuses(path, "--plan", code=4, saying="Warp")


def test_tensor_tells_source_readers_and_values(mi_inspect, save_model, diamond):
    text = mi_inspect(diamond, "-O0", "--tensor", "a").text
    assert 'computed by node "top"' in text and 'read by node "right" (Mul) as input 1' in text
    mi_inspect.refuses(diamond, "--tensor", "z", code=2, saying="the known ones are")
    weights = {"w": np.float32([1.5, -2.25])}
    path = save_model(model([node("Add", "x w", "y")], {"x": [2]}, {"y": [2]}, weights))
    assert re.search(r"1\.5.*-2\.25", mi_inspect(path, "--tensor", "w").text)


def test_buffers_that_are_in_use_together_do_not_overlap(mi_inspect, diamond):
    plan = json.loads(mi_inspect(diamond, "-O0", "--memory", "--json").text)
    assert [step["node"] for step in plan["steps"]] == ["top", "left", "right", "join"]
    held = {name: buffer for buffer in plan["buffers"] for name in buffer["tensors"]}
    assert held["b"]["first_step"] <= 1 and held["b"]["last_step"] >= 3
    assert abs(held["b"]["offset"] - held["c"]["offset"]) >= 40
    assert all(b["offset"] + b["size"] <= plan["arena_size"] for b in plan["buffers"])
    table = mi_inspect(diamond, "-O0", "--memory").text
    assert re.search(rf"^ *{held['b']['offset']} +{held['b']['size']} .* b", table, re.MULTILINE)


def test_the_plan_names_the_backend_and_the_sizes_it_assumes(mi_inspect, mlp_mi):
    finished = mi_inspect(mlp_mi, "--plan", "--backend", "cpu")
    assert re.search(r"cpu +float32 \[1,3\]", finished.text)
    assert "with batch=1" in finished.stderr
    finished = mi_inspect(mlp_mi, "--plan", "--dim", "batch=6")
    assert "[6,3]" in finished.text and finished.stderr == ""


def test_a_plan_says_where_data_takes_over(mi_inspect, save_model):
    nodes = [node("NonZero", "x", "a", "find"), node("Neg", "a", "y", "negate")]
    path = save_model(model(nodes, {"x": [4]}, [value("y", None, np.int64)]))
    assert "planned as it runs" in mi_inspect(path, "--plan").text


def test_a_model_does_not_differ_from_its_import(mi_inspect, mlp_onnx, mlp_mi):
    assert mi_inspect(mlp_onnx, "--diff", mlp_mi).text == ""


def test_diff_names_each_change(mi_inspect, mlp_onnx, save_model):
    changed = mlp()
    changed.graph.node[0].attribute.append(onnx.helper.make_attribute("alpha", 2.0))
    changed.graph.node[1].op_type = "Tanh"
    changed.graph.node[2].name = "logits"
    weight = onnx.numpy_helper.to_array(changed.graph.initializer[0]).copy()
    weight[2, 5] = np.nextafter(weight[2, 5], 9)
    changed.graph.initializer[0].raw_data = weight.tobytes()
    lines = mi_inspect(mlp_onnx, "-O0", "--diff", save_model(changed), code=1).text.splitlines()
    assert re.match(r'~ weight "w1": .*\[2,5\]', lines.pop(2))
    assert lines == [
        '~ node "hidden" alpha: 1 -> 2',
        '~ node "relu" operator: Relu -> Tanh',
        '- node "scores" (Gemm)',
        '+ node "logits" (Gemm)',
    ]


def test_operators_and_backends_are_listed_without_a_model(mi_inspect):
    operators = {row[0]: row for row in rows(mi_inspect("--ops"))}
    assert "alpha: float" in operators["LeakyRelu"][3]
    assert ["cpu", "available"] in [row[:2] for row in rows(mi_inspect("--backends"))]


@pytest.mark.parametrize(
    "flags, saying",
    [
        (["--topo", "--plan"], "does not go with --topo"),
        (["--json", "--dot"], "does not go with --json"),
        (["--topo", "--json"], "--json does not go with --topo"),
        (["--svg"], "--svg needs --memory"),
        (["--collapse", "1"], "--collapse needs --dot"),
        (["--dot", "--hops", "1"], "--hops needs --around"),
        (["--dot", "--collapse", "0"], "at least 1"),
        (["--dot", "--around", "nowhere"], '"hidden"'),
        (["--plan", "--backend", "abacus"], "cpu"),
        (["--outputs", "a"], "cannot be cut"),
        (["--ops"], "takes no MODEL"),
    ],
)
def test_wrong_flags_are_refused(mi_inspect, mlp_mi, flags, saying):
    mi_inspect.refuses(mlp_mi, *flags, code=2, saying=saying)


def test_the_page_of_operators_is_current(mi_inspect):
    page = (ROOT / "docs" / "operators.md").read_text()
    advice = "run: build/bin/mi-inspect --ops --markdown -o docs/operators.md"
    assert mi_inspect("--ops", "--markdown").text == page, advice
