"""The default picture of a large model shows repeated layers once, and a cache as one box."""

import json
import random
import subprocess
from collections import Counter

import numpy as np
import pytest
from support.onnx_models import graph, model, node, random_floats, value

ROW = ["length", 4]


class Picture:
    """What Graphviz makes of mi-inspect's DOT."""

    def __init__(self, finished):
        process = subprocess.run(["dot", "-Tjson"], input=finished.stdout, capture_output=True)
        assert (process.returncode, process.stderr) == (0, b"")
        drawn = json.loads(process.stdout)
        texts = [self.texts(each) for each in drawn["objects"]]
        clusters = drawn["objects"][: drawn["_subgraph_cnt"]]
        self.boxes = texts[len(clusters) :]
        self.titles = Counter(box[0] for box in self.boxes)
        self.frames = [
            (texts[i][0], sorted(texts[box][0] for box in cluster["nodes"]))
            for i, cluster in enumerate(clusters)
        ]
        self.arrows = [
            (texts[edge["tail"]][0], texts[edge["head"]][0], edge.get("dir", "forward"))
            for edge in drawn["edges"]
        ]
        self.labels = [text for edge in drawn["edges"] for text in self.texts(edge)]

    @staticmethod
    def texts(part):
        return [step["text"].strip() for step in part.get("_ldraw_", []) if "text" in step]


@pytest.fixture
def draw(mi_inspect):
    def draw(proto, *flags):
        return Picture(mi_inspect("-", "-O0", "--dot", *flags, stdin=proto.SerializeToString()))

    return draw


def decoder(layers, prepares_mask=False):
    """Its layers share a mask that takes longer to make than the first of them takes to start."""
    nodes = [node("Neg", "x", "h0"), node("Identity", "mask", "m0")]
    nodes += [node("Floor", f"m{i}", f"m{i + 1}") for i in range(2)]
    inputs, outputs, weights = {"x": ROW, "mask": [1]}, {"y": None}, {}
    for i in range(layers):
        nodes += [
            node("Tanh", f"h{i}", f"n{i}"),
            node("Concat", f"past.{i} n{i}", f"present.{i}", axis=0),
            node("ReduceMax", f"present.{i}", f"r{i}", axes=[0]),
            *([node("Ceil", "m2", f"own{i}")] if prepares_mask else []),
            node("Sub", [f"r{i}", f"own{i}" if prepares_mask else "m2"], f"s{i}"),
            node("Abs", f"stored{i}", f"w{i}"),
            node("Mul", f"w{i} s{i}", f"p{i}"),
            node("Add", f"p{i} h{i}", f"h{i + 1}"),
        ]
        inputs[f"past.{i}"], outputs[f"present.{i}"] = ["past", 4], None
        weights[f"stored{i}"] = random_floats(4, seed=i)
    nodes.append(node("Exp", f"h{layers}", "y"))
    return model(nodes, inputs, outputs, weights)


LAYER = ["Abs", "Add", "Concat", "Mul", "ReduceMax", "Sub", "Tanh"]


def chain(ops):
    return [node(op, f"t{i}", f"t{i + 1}") for i, op in enumerate(ops)]


def chain_model(nodes, *outputs, weights=None):
    return model(nodes, {"t0": [2]}, dict.fromkeys([nodes[-1].output[0], *outputs]), weights)


@pytest.mark.parametrize("layers", [6, 300])
def test_a_decoder_has_one_layer_and_one_cache_however_deep_it_is(draw, layers):
    picture = draw(decoder(layers))
    cache = f"cache: {layers} in, {layers} out"
    assert picture.frames == [(f"{layers} \N{MULTIPLICATION SIGN}", LAYER)]
    others = ["x", "mask", "y", "Neg", "Identity", "Floor", "Floor", "Exp", cache]
    assert picture.titles == Counter(LAYER + others)
    assert [cache, "past.*", "present.*"] in picture.boxes
    assert [arrow for arrow in picture.arrows if cache in arrow] == [(cache, "Concat", "both")]
    assert ("Add", "Exp", "forward") in picture.arrows and len(picture.arrows) == 16


def test_the_node_with_which_each_layer_prepares_the_mask_is_in_the_frame(draw):
    picture = draw(decoder(6, prepares_mask=True))
    assert picture.frames == [("6 \N{MULTIPLICATION SIGN}", sorted([*LAYER, "Ceil"]))]


def test_layers_are_found_whatever_the_names_and_the_order_of_the_nodes(draw):
    proto = decoder(8)
    shuffler = random.Random(1)
    ports = [*proto.graph.input, *proto.graph.output, *proto.graph.initializer]
    names = {name for each in proto.graph.node for name in [*each.input, *each.output]}
    names = {name: "".join(shuffler.choices("abcdefgh", k=12)) for name in sorted(names)}
    waiting, made = list(proto.graph.node), {each.name for each in ports} - {"y"}
    made -= {each.name for each in proto.graph.output}
    nodes = []
    while waiting:
        ready = shuffler.choice([each for each in waiting if made.issuperset(each.input)])
        waiting.remove(ready)
        made.update(ready.output)
        nodes.append(ready)
    for each in nodes:
        each.input[:], each.output[:] = map(names.get, each.input), map(names.get, each.output)
    for each in ports:
        each.name = names[each.name]
    del proto.graph.node[:]
    proto.graph.node.extend(nodes)

    picture = draw(proto)
    assert picture.frames == draw(decoder(8)).frames
    assert picture.titles["cache: 8 in, 8 out"] == 1 and len(picture.boxes) == 16


@pytest.mark.parametrize("flags", [["--all-nodes"], ["--plan"], ["--around", "x", "--hops", "99"]])
def test_other_pictures_show_every_node(draw, flags):
    picture = draw(decoder(6), *flags)
    assert not picture.frames and len(picture.boxes) == (5 + 6 * 7) + (3 + 6 * 2)


def test_a_small_graph_is_shown_whole(draw):
    picture = draw(decoder(3))
    assert not picture.frames and picture.titles["Concat"] == 3 and picture.titles["past.2"] == 1


def counts(picture):
    return [int(label.split()[0]) for label, _ in picture.frames]


def test_each_stage_of_a_network_has_its_own_count(draw):
    ops = ["Sin", "Cos", "Abs"] * 5 + ["Exp"] + ["Neg", "Tanh"] * 14
    assert counts(draw(chain_model(chain(ops)))) == [5, 14]


def test_a_layer_with_another_attribute_is_not_hidden(draw):
    nodes = chain(["Sin", "Elu"] * 21)
    nodes[21] = node("Elu", "t21", "t22", alpha=3.0)
    picture = draw(chain_model(nodes))
    assert counts(picture) == [10, 10] and any("alpha=3" in box[-1] for box in picture.boxes)


def test_a_layer_with_other_edges_is_not_hidden(draw):
    nodes = []
    for i in range(21):
        skipped = "t0" if i == 14 else f"t{i}"
        nodes += [node("Sin", f"t{i}", f"s{i}"), node("Add", f"s{i} {skipped}", f"t{i + 1}")]
    picture = draw(chain_model(nodes))
    assert counts(picture) == [14, 6] and picture.arrows.count(("t0", "Add", "forward")) == 2


def test_an_arrow_from_a_middle_layer_says_so(draw):
    picture = draw(chain_model(chain(["Sin", "Cos"] * 21), "t14"))
    assert counts(picture) == [21]
    assert [label for label in picture.labels if "layer" in label] == [
        "float32 [2] from layer 7 of 21"
    ]


def test_outputs_of_every_layer_are_one_box_but_no_cache(draw):
    nodes = chain(["Sin", "Cos"] * 21)
    picture = draw(chain_model(nodes, *(f"t{i}" for i in range(2, 42, 2))))
    assert picture.titles == Counter(["t0", "Sin", "Cos", "21 outputs"])


def test_arithmetic_on_shapes_is_one_box(draw):
    sizes = [node("Shape", "x", "s0"), *(node("Abs", f"s{i}", f"s{i + 1}") for i in range(2))]
    sizes += [node("Neg", "s2", "s3"), node("Neg", "s3", "s4"), node("Reshape", "x s4", "t0")]
    picture = draw(model(sizes + chain(["Sin", "Cos"] * 21), {"x": ROW}, {"t42": None}))
    assert picture.titles == Counter(["x", "shapes and masks", "Reshape", "Sin", "Cos", "t42"])


def test_the_layers_in_a_body_are_drawn_once(draw):
    branches = {
        "then_branch": graph(chain(["Sin", "Cos"] * 25), {}, {"t50": [2]}),
        "else_branch": graph([node("Neg", "t0", "other")], {}, {"other": [2]}),
    }
    inputs = [value("go", [], np.bool_), value("t0", [2])]
    picture = draw(model([node("If", "go", "y", **branches)], inputs, {"y": [2]}))
    assert ("25 \N{MULTIPLICATION SIGN}", ["Cos", "Sin"]) in picture.frames
    assert picture.titles["Sin"] == 1


def test_a_huge_chain_is_a_small_picture(draw):
    picture = draw(chain_model(chain(["Sin", "Cos"] * 10_000)))
    assert counts(picture) == [10_000] and len(picture.boxes) == 4


@pytest.mark.parametrize(
    "flags, saying", [([], "needs --dot"), (["--dot", "--collapse", "1"], "does not go with")]
)
def test_all_nodes_is_not_silently_ignored(mi_inspect, mlp_mi, flags, saying):
    mi_inspect.refuses(mlp_mi, "--all-nodes", *flags, code=2, saying=saying)
