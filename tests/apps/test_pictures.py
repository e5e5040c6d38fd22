"""mi-inspect's pictures, as Graphviz reads them."""

import json
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from support.onnx_models import graph, model, node, random_floats, value

SVG = "{http://www.w3.org/2000/svg}"


def render(finished):
    process = subprocess.run(["dot", "-Tsvg"], input=finished.stdout, capture_output=True)
    assert (process.returncode, process.stderr) == (0, b"")
    return ElementTree.fromstring(process.stdout)


def texts(element):
    return [each.text.replace("\xa0", " ").strip() for each in element.iter(f"{SVG}text")]


def parts(picture, kind):
    return [each for each in picture.iter(f"{SVG}g") if each.get("class") == kind]


def titles(picture):
    return [texts(box)[0] for box in parts(picture, "node")]


def box_named(picture, name):
    (box,) = (box for box in parts(picture, "node") if name in texts(box))
    return box


def chain(names):
    nodes = [node("Sin", [f"t{i}"], [f"t{i + 1}"], name) for i, name in enumerate(names)]
    return model(nodes, {"t0": [2]}, {f"t{len(names)}": [2]})


def test_weights_are_folded_into_nodes_and_edges_carry_types(mi_inspect, mlp_onnx):
    picture = render(mi_inspect(mlp_onnx, "-O0", "--dot"))
    assert sorted(titles(picture)) == ["Gemm", "Gemm", "Relu", "x", "y"]
    assert "[4,8]" in " ".join(texts(box_named(picture, "hidden")))
    labels = sorted(texts(edge)[0] for edge in parts(picture, "edge"))
    assert labels == [f"float32 [batch,{size}]" for size in (3, 4, 8, 8)]


NAMES = {
    'say "hi"': 'say "hi"',
    "back\\slash \\N \\n \\": "back\\slash \\N \\n \\",
    "<b>a</b> -> {x|y} [0]]>": "<b>a</b> -> {x|y} [0]]>",
    "]": "]",
    "a]]": "a]]",
    "&amp; &#65; &": "&amp; &#65; &",
    "tab\tline\nbell\a": "tab\\tline\\nbell\\x07",
    "größe 層 🙂": "größe 層 🙂",
}


@pytest.mark.parametrize("name, shown", NAMES.items())
def test_any_name_stays_text(mi_inspect, save_model, name, shown):
    nodes = [node("Sin", [name], ["a"], name), node("Cos", ["a"], [name + "!"])]
    path = save_model(model(nodes, {name: [name]}, {name + "!": None}))

    picture = render(mi_inspect(path, "--dot"))
    assert texts(picture).count(shown) == 2
    assert f"float32 [{shown}]" in texts(picture)

    described = mi_inspect(path, "--json").stdout
    jq = ["jq", "-j", ".nodes[0].name"]
    assert subprocess.run(jq, input=described, capture_output=True).stdout.decode() == name

    first, _ = mi_inspect(path, "--topo").stdout.splitlines()
    field = first.split(b"\t")[1]
    assert field.decode("unicode_escape").encode("latin-1").decode() == name

    memory = ElementTree.fromstring(mi_inspect(path, "--memory", "--svg").stdout)
    assert shown + "!" in "".join(memory.itertext())


def test_very_long_names_and_broken_encodings_can_be_drawn(mi_inspect):
    proto = chain(["é" * 20_000 + "end", "@@"]).SerializeToString().replace(b"@@", b"\xff\xc3")
    shown = texts(render(mi_inspect("-", "--dot", stdin=proto)))
    assert "\\xff\\xc3" in shown
    assert any(text.endswith("éend") and len(text) < 100 and "\\" not in text for text in shown)
    assert len(json.loads(mi_inspect("-", "--json", stdin=proto).text)["nodes"]) == 2


def test_a_body_is_a_cluster(mi_inspect, mi_import, save_model):
    ports = [value("go", [], bool), value("sum", [2])]
    body = graph(
        [node("Add", "sum x", "next", "accumulate"), node("Identity", "go", "again")],
        [value("i", [], np.int64), *ports],
        [value("again", [], bool), value("next", [2])],
    )
    loop = node("Loop", ["n", "", "x"], "y", "repeat", body=body)
    path = save_model(model([loop], [value("n", [], np.int64), value("x", [2])], {"y": [2]}))
    picture = render(mi_inspect("-", "--dot", stdin=mi_import(path, "-o", "-").stdout))
    assert [texts(cluster) for cluster in parts(picture, "cluster")] == [["body"]]
    assert texts(box_named(picture, "accumulate"))[0] == "Add"


def test_a_neighbourhood_of_a_huge_graph_is_small(mi_inspect, save_model):
    path = save_model(chain([f"n{i}" for i in range(100_000)]))
    picture = render(mi_inspect(path, "-O0", "--dot", "--around", "n50000", "--hops", "3"))
    names = [texts(box)[-1] for box in parts(picture, "node")]
    assert sorted(names) == ["1 more"] * 2 + [f"n{i}" for i in range(49_997, 50_004)]


def test_the_neighbourhood_of_a_hub_is_cut_short(mi_inspect, save_model):
    spokes = [node("Sin", "a", f"y{i}") for i in range(1000)]
    outputs = {f"y{i}": [2] for i in range(1000)}
    path = save_model(model([node("Cos", "x", "a"), *spokes], {"x": [2]}, outputs))
    assert '"701 more"' in mi_inspect(path, "-O0", "--dot", "--around", "a").text


@pytest.mark.parametrize("pattern", ["/net/layer.{}/{}/Sin", "net.layer.{}.{}.sin"])
def test_collapsing_draws_a_box_for_each_scope(mi_inspect, save_model, pattern):
    names = [pattern.format(layer, part) for layer in range(3) for part in "ab"]
    path = save_model(chain(names))
    stem = pattern.lstrip("/")[:10]
    picture = render(mi_inspect(path, "--dot", "--collapse", "2"))
    assert titles(picture) == ["t0", f"{stem}0", f"{stem}1", f"{stem}2", "t6"]
    assert "2 Sin" in texts(box_named(picture, f"{stem}1"))
    assert titles(render(mi_inspect(path, "--dot", "--collapse", "1"))) == ["t0", "net", "t6"]


def test_a_scope_that_is_left_and_entered_again_makes_no_cycle(mi_inspect, save_model):
    path = save_model(chain([f"/{scope}/n{i}" for i, scope in enumerate("aabbaa")]))
    assert titles(render(mi_inspect(path, "--dot", "--collapse", "1")))[1:-1] == ["a", "b", "a"]


def test_nodes_without_scopes_collapse_by_the_names_of_their_weights(mi_inspect, save_model):
    nodes = [
        node("Mul", "x first.weight", "a"),
        node("Sin", "a", "b"),
        node("Mul", "b second.weight", "c"),
        node("Sin", "c", "y"),
    ]
    weights = {"first.weight": random_floats(2), "second.weight": random_floats(2, seed=1)}
    path = save_model(model(nodes, {"x": [2]}, {"y": [2]}, weights))
    assert titles(render(mi_inspect(path, "--dot", "--collapse", "1")))[1:-1] == ["first", "second"]


def test_heat_sums_each_nodes_events_and_is_reddest_at_the_slowest(mi_inspect, save_model):
    events = [("slow", 1000), ("quick", 500), ("slow", 500), ("whole run", 9000)]
    trace = {"traceEvents": [{"ph": "X", "name": name, "dur": time} for name, time in events]}
    path = save_model(chain(["quick", "slow", "absent"]))
    picture = render(mi_inspect(path, "--dot", "--heat", "-", stdin=json.dumps(trace)))
    assert "1.50 ms, 75.0%" in texts(box_named(picture, "slow"))
    fills = [box_named(picture, name)[1].get("fill") for name in ("slow", "quick", "absent")]
    assert fills == sorted(set(fills)) and fills[-1] == "#ffffff"


def test_heat_reads_what_mi_run_records(mi_inspect, mi_run, mlp_mi, tmp_path):
    mi_run(mlp_mi, "--random", "--trace", tmp_path / "trace.json")
    picture = render(mi_inspect(mlp_mi, "--dot", "--heat", tmp_path / "trace.json"))
    shares = [float(text.split(", ")[1][:-1]) for text in texts(picture) if text.endswith("%")]
    assert sum(shares) == pytest.approx(100, abs=0.2)


@pytest.mark.parametrize(
    "trace",
    ["", "{", "7", '{"traceEvents": 1}', "[]", '[{"ph": "X", "name": 1}]', "[" * 100_000],
    ids=range(7),
)
def test_a_bad_trace_is_refused(mi_inspect, mlp_mi, trace):
    mi_inspect.refuses(mlp_mi, "--dot", "--heat", "-", stdin=trace, code=3, saying="trace")


def test_a_drawn_plan_numbers_steps_and_marks_views(mi_inspect, save_model):
    nodes = [
        node("Sin", "x", "a", "sine"),
        node("Flatten", "a", "b", "view"),
        node("Cos", "b", "y"),
    ]
    path = save_model(model(nodes, {"x": ["n", 2, 3]}, {"y": None}))
    picture = render(mi_inspect(path, "-O0", "--plan", "--dot", "--backend", "cpu"))
    assert "step 0 on cpu" in texts(box_named(picture, "sine"))
    assert "no step" in texts(box_named(picture, "view"))
    assert "float32 [1,6]" in texts(picture)


@pytest.mark.parametrize(
    "name, start",
    [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.gv", b"digraph"), ("a.json", b"{")],
)
@pytest.mark.parametrize("flags", [[], ["--plan"]])
def test_the_name_of_the_output_chooses_its_format(mi_inspect, mlp_mi, name, start, flags):
    mi_inspect(mlp_mi, *flags, "-o", mlp_mi.parent / name)
    assert (mlp_mi.parent / name).read_bytes().startswith(start)


@pytest.mark.parametrize("flags", [[], ["--dot"]])
def test_a_picture_takes_the_flags_for_drawing(mi_inspect, save_model, tmp_path, flags):
    path = save_model(chain(["/a/x", "/a/y", "/b/x", "/b/y"]))
    mi_inspect(path, *flags, "--collapse", "1", "-o", tmp_path / "a.svg")
    assert titles(ElementTree.parse(tmp_path / "a.svg").getroot()) == ["t0", "a", "b", "t4"]


def test_without_graphviz_there_is_no_picture(mi_inspect, mlp_mi, tmp_path):
    picture = tmp_path / "a.png"
    mi_inspect.refuses(mlp_mi, "-o", picture, env={"PATH": tmp_path}, code=4, saying="Graphviz")
    assert not picture.exists()


@pytest.mark.parametrize("name", ["=1+1", '"open', "a\u202eb", "a\x9b2J", "a\x1b]0;T\x07"])
def test_a_name_cannot_act_on_a_terminal_or_a_spreadsheet(mi_inspect, save_model, name):
    nodes = [node("Sin", [name], ["a"], name), node("Cos", ["a"], [name + "!"])]
    path = save_model(model(nodes, {name: [name]}, {name + "!": None}))
    for view in ["-v", "--nodes", "--plan", "--memory", "--topo", "--dot", f"--tensor={name}"]:
        finished = mi_inspect(path, view)
        assert (finished.text + finished.stderr).replace("\n", "").replace("\t", "").isprintable()
    for view in ["--topo", "--edges"]:
        assert not any(cell[0] in '="' for cell in mi_inspect(path, view).text.split())
