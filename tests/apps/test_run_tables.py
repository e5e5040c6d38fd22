"""mi-run on CSV as people save it."""

import csv
import io
import json

import numpy as np
import pytest
from support.onnx_models import model, node, value
from support.runs import identity_model
from support.terminal import on_terminal

ROWS = [[1.5, -2, 1234.25], [0.25, 4, 6]]


@pytest.fixture
def three_columns(save_model):
    return save_model(identity_model(shape=["batch", 3]))


def results(run):
    return [json.loads(line) for line in run.text.splitlines()]


def rows_of(run):
    """None for a record that was skipped."""
    return [result.get("y", [None])[0] for result in results(run)]


@pytest.fixture
def person(save_model):
    """An input for each column, as skl2onnx makes them."""
    columns = [("age", np.int64), ("Home_town", object), ("income", np.float32)]
    nodes = [node("Identity", name, f"{name}!") for name, _ in columns]
    inputs = [value(name, ["n", 1], dtype) for name, dtype in columns]
    outputs = [value(f"{name}!", ["n", 1], dtype) for name, dtype in columns]
    return save_model(model(nodes, inputs, outputs))


@pytest.mark.parametrize(
    "table",
    [
        "1.5,-2,1234.25\n0.25,4,6",
        "a,b,c\r\n1.5,-2,1234.25\r\n0.25,4,6\r\n",
        "a,b,c\r1.5,-2,1234.25\r0.25,4,6\r",
        "\ufeffa;b;c\n1,5;−2;1.234,25\n0,25;4;6\n",
        "1,5;-2;1 234,25\n,25;+4;6,0\n",
        "sep=|\na|b|c\n1.5|-2|1234.25\n0.25|4|6\n",
        'Sales, 2024,\n,,\n"a","b\nb","c"\n "1.5" , -2 ,"1,234.25"\n\n0.25,4,6,\n,,\n',
        "# a b c\n1.5e0  -2 1234.25\n  0.25 4 6\n",
        ",0,1,2\n0,1.5,-2,1234.25\n,0,1,2\n0,0.25,4,6\n",
        ",0,1,2\n0,1.5,-2,1234.25\n1,0.25,4,6\n",
        "X2,label,x_0,x[1]\n1234.25,yes,1.5,-2\n6,no,0.25,4\n",
        "a,b,c\n1.5,-2,1234.25\n\ufeffa,b,c\n0.25,4,6\n",
        "a\tb\tc\r\n1,5\t-2\t1234,25\r\n0,25\t4\t6\r\n".encode("utf-16"),
        "\ufeffa,b,c\n1.5,-2,1234.25\n0.25,4,6\n".encode("utf-16-be"),
        "Größe,b,c\n1.5,-2,1234.25\n0.25,4,6\n".encode("cp1252"),
        "Sales by month\n\n# Source: a, b, c\na,b,c\n1.5,-2,1234.25\n0.25,4,6\n",
    ],
    ids=ascii,
)
def test_each_dialect_gives_the_same_rows_whole_and_streamed(mi_run, three_columns, table):
    assert json.loads(mi_run(three_columns, "-i", "-", stdin=table).stdout)["y"] == ROWS
    lines = mi_run(three_columns, "--stream", stdin=table).text.splitlines()
    assert [json.loads(line)["y"][0] for line in lines] == ROWS


@pytest.mark.parametrize(
    ("table", "saying"),
    [
        ("a,b,c\n1,,3\n", 'record 1 (line 2): column "b": the cell is empty'),
        ("1,two,3\n4,5,6\n", 'record 1: column 2: "two" is not a number'),
        ("one,2,3\n4,5,6\n", 'record 1: column 1: "one" is not a number'),
        ("a,b,c\n\n1,2\n", "record 1 (line 3): it has 2 cells, but the table has 3 columns"),
        ("a,b,c\n1,2,3,5\n", "it has 4 cells"),
        ('a,b,c\n"1,2,3\n', "never closed"),
        ("a,b,c\n1,2,12%\n", '"12%" is not a number'),
        ("a,b,c\n1,2,1e39\n", "does not fit float32"),
        ("a;b;c\n1.234;2;3\n", "--decimal"),
        ('a,b,c\n"1,234",2,3\n', "--decimal"),
        ("id,a,b,c\n7,1,2,3\n", "it has 4 columns for the 3 values"),
        ("a,b\n1,2\n", "2 columns"),
        ("name,a,b,c\nAnn,1,2,3\n", "name the others with --keep"),
        ("id,a,b,c\n7,1,2,$3\n", "it has 4 columns for the 3 values"),
        ("a,,b,c\n1,2,3,4\n", "it has 4 columns for the 3 values"),
        ("7,1,2,3\n", "name the others with --keep"),
        (",1,2,3\n", "it has 4 cells"),
        ("x_0,x_1,x_3\n1,2,3\n", 'number 2 is missing before "x_3"'),
        ("x_2,x_3,x_4\n1,2,3\n", 'number 1 is missing before "x_2"'),
        ("id,x_0,x_1\n1,2,3\n", "has 2 columns for the 3 values"),
        ("x_0,x_1,x_2,x_3\n1,2,3,4\n", "has 4 columns for the 3 values"),
        ("x_0,x_1,x_2,x_1\n1,2,3,4\n", 'more than one column is named "x_1"'),
        ("0,1,2\n1.5,2,3\n", "--input-header"),
        ("2019,2020,2021\n1.5,2,3\n", "--input-header"),
        ("f0,f2,f1\n1,2,3\n", "not in the order of their numbers; give --columns"),
        ("?,?,?\n1,2,3\n", "--input-header"),
        ("$1,€2,3%\n1,2,3\n", "--input-header"),
        ("#DIV/0!,-,#N/A\n1,2,3\n", "--input-header"),
        ("missing,missing,missing\n1,2,3\n", "--input-header"),
        ("a\tb\tc\n1.250\t2\t3\n4\t12.500\t6\n", "--decimal"),
        ("a|b|c\n1.250|2|3\n", "--decimal"),
        ("a,b,c\n,,\n1,2,3\n", "record 1 (line 2): the row is empty"),
        ("NA,NA,NA\n1,2,3\n", 'input "x" takes no missing values'),
        ("a;b;c\n1,5;2.5;3\n", '"2.5" contradicts the table\'s decimal comma'),
        ("a;b;c\n1\xa0234;2;3\n".encode("cp1252"), "--encoding"),
        ("a,b,c\n1,2,3\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_a_faulty_or_ambiguous_table_is_refused(mi_run, three_columns, table, saying):
    mi_run.refuses(three_columns, "--stream", "-q", stdin=table, code=3, saying=saying)


@pytest.mark.parametrize(
    ("table", "flags", "row"),
    [
        ("1.234;2;3", "--decimal comma", [1234, 2, 3]),
        ("1.250;2;3", "--decimal point", [1.25, 2, 3]),
        ("2019,2020,2021\n1,2,3", "--input-header yes", [1, 2, 3]),
        ("0,1,2\n0.5,2,3", "--input-header no", [0, 1, 2]),
        ("a,b,c,d\n1,2,3,4", "--columns d,a,2", [4, 1, 2]),
        ("x,1,2,3", "--keep 1", [1, 2, 3]),
        ("0,1,2\n0.5,2,3", "--input-header yes", [0.5, 2, 3]),
        ("1,2,3".encode("utf-16-be"), "--encoding utf-16be", [1, 2, 3]),
    ],
)
def test_flags_settle_what_content_cannot(mi_run, three_columns, table, flags, row):
    run = mi_run(three_columns, "--stream", *flags.split(), stdin=table)
    assert json.loads(run.text.splitlines()[0])["y"] == [row]


def test_what_is_guessed_is_said(mi_run, three_columns):
    run = mi_run(three_columns, "--stream", stdin="c,b,a\n1,2,3\n")
    assert run.text == '{"y":[[1.0,2.0,3.0]]}\n'
    assert 'taking the columns "c", "b", "a" for "x" in that order' in run.stderr
    assert mi_run(three_columns, "--stream", stdin="x_2,x_1,x_0\n1,2,3\n").stderr == ""
    assert mi_run(three_columns, "--stream", stdin="1,2,3\n,,\n").stderr == ""


@pytest.mark.parametrize("header", ["f1,f2,f3", "lag_3,lag_2,lag_1", "V14,V4,V12", "a2,b1,c3"])
def test_numbered_columns_that_are_not_shuffled_go_by_position(mi_run, three_columns, header):
    assert rows_of(mi_run(three_columns, "--stream", stdin=f"{header}\n1,2,3\n")) == [[1, 2, 3]]


def test_a_row_of_totals_runs_with_a_warning_that_names_it(mi_run, three_columns):
    table = "firm,x_0,x_1,x_2\nBP,1,0,7\nShell,5,0,9\nTotal,6,0,16\n"
    run = mi_run(three_columns, "--keep", "firm", stdin=table)
    assert rows_of(run) == [[1, 0, 7], [5, 0, 9], [6, 0, 16]]
    assert 'running the row "Total,6,0,16"' in run.stderr
    assert results(mi_run(three_columns, "-i", "-", stdin=table))[0]["y"] == rows_of(run)


def test_the_first_record_with_a_mark_settles_it(mi_run, three_columns):
    table = "a\tb\tc\n1\t2\t3\n1.250\t2,5\t3\n1.5\t2\t3\n2.000\t2\t3\n"
    run = mi_run(three_columns, "--stream", "--on-error", "skip", stdin=table, code=3)
    assert rows_of(run) == [[1, 2, 3], [1250, 2.5, 3], None, [2000, 2, 3]]


@pytest.mark.parametrize("flags", ["--on-error skip", "--shard 0/2", "--shard 1/2"])
def test_an_implied_mark_that_is_disproved_stops_every_shard(mi_run, three_columns, flags):
    table = "a;b;c\n1,250;2;3\n1;2.5;3\n"
    run = mi_run(three_columns, "--stream", *flags.split(), stdin=table, code=3)
    assert 'the earlier "1,250" was read with a decimal comma; give --decimal' in run.stderr


def test_a_joined_table_with_its_columns_in_another_order_stops(mi_run, three_columns):
    table = "a,b,c\n1,2,3\nc,b,a\n3,2,1\n"
    run = mi_run(three_columns, "--stream", "--on-error", "skip", stdin=table, code=3)
    assert rows_of(run) == [[1, 2, 3]]
    assert "another order" in run.stderr


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('"a,1,1,1|b,2,2,2|c,3,3,3', [None, 2, 3]),
        ('a,"1,1,1|b,2,2,2|"c",3,3,3', [None, 2, 3]),
        ('"a,1|b,2,2,2|5",3,3,3', [None, 2, 3]),
        ('a,1,1,1|",2,2,2|",3,3,3|d,4,4,4', [1, None, None, 4]),
        ('"a, b, c, d|e",1,1,1|"f||g",2,2,2', [1, 2]),
    ],
)
@pytest.mark.parametrize("header", ["id,x_0,x_1,x_2\n", "id,a,b,c\n"])
def test_a_stray_quote_costs_its_own_record(mi_run, three_columns, header, rows, expected):
    flags = ["--keep", "id", "--on-error", "skip"]
    run = mi_run.run(three_columns, *flags, stdin=header + rows.replace("|", "\n"))
    assert [row and row[0] for row in rows_of(run)] == expected


def test_text_keeps_its_lines_and_ditto_marks_join_none(mi_run, save_model):
    path = save_model(identity_model(object, ["n", 1]))
    table = 'id,x\n1,"Hello\nWell, bye"\n2,"\n3,"\n4,;\n'
    run = mi_run(path, "--stream", "--on-error", "skip", stdin=table, code=3)
    assert rows_of(run) == [["Hello\nWell, bye"], None, None, [";"]]


@pytest.mark.parametrize(
    ("table", "note"),
    [
        ('note,x\n"Dear Bob,\nthanks",3\n', "Dear Bob,\nthanks"),
        ('x,note\n3,"Steps:\n1, mix\n2, bake\ndone"\n', "Steps:\n1, mix\n2, bake\ndone"),
    ],
)
def test_a_quoted_cell_may_have_lines_that_resemble_records(mi_run, save_model, table, note):
    path = save_model(identity_model(shape=["n", 1]))
    assert json.loads(mi_run(path, "--keep", "note", stdin=table).text) == {
        "note": note,
        "y": [[3]],
    }


def test_a_title_may_hold_a_number(mi_run, save_model):
    path = save_model(identity_model(shape=["n", 2]))
    table = "Year,2024,\n,,\nid,x_0,x_1\na,1,2\n"
    assert rows_of(mi_run(path, "--stream", stdin=table)) == [[1, 2]]
    run = mi_run(path, "--keep", "1", "--on-error", "skip", stdin="a,7,\nb,1,2\n", code=3)
    assert rows_of(run) == [None, [1, 2]]


def test_missing_values_reach_the_input_that_has_an_imputer(mi_run, save_model):
    fill = {"imputed_value_floats": [9.0], "replaced_value_float": np.nan, "domain": "ai.onnx.ml"}
    nodes = [node("Neg", "a", "n"), node("Imputer", "n", "y", **fill), node("Neg", "b", "z")]
    shapes = {"a": ["n", 2], "b": ["n", 1]}
    path = save_model(model(nodes, shapes, {"y": ["n", 2], "z": ["n", 1]}))
    table = "a_0,a_1,b\n,1,1\nnull,#N/A,1\n2,NA,1\n1,1,\n"
    run = mi_run(path, "--stream", stdin=table, code=3)
    assert rows_of(run) == [[9, -1], [9, 9], [-2, 9]]
    assert 'the cell is empty, and input "b" takes no missing values' in run.stderr

    path = save_model(model(nodes[:2], {"a": ["n", 2]}, {"y": ["n", 2]}))
    run = mi_run(path, "--stream", stdin=",\n,1\n\n2,\n")
    assert rows_of(run) == [[9, 9], [9, -1], [-2, 9]]
    assert rows_of(mi_run(path, "--keep", "id", stdin="id,a,b\n1,,\n,,\n")) == [[9, 9]]

    path = save_model(model(nodes[:2], {"a": ["n", 1]}, {"y": ["n", 1]}))
    assert rows_of(mi_run(path, "--stream", stdin="a\r\n1\r\n\r\n2\r\n")) == [[-1], [9], [-2]]


@pytest.mark.parametrize(("tracks", "rows"), [([1, 0, 0], [[20], [10]]), ([0, 0, 0], [[20], None])])
def test_a_tree_takes_missing_values_if_it_says_where_they_go(mi_run, save_model, tracks, rows):
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [1] * 3, "values": [0.5] * 3}
    nodes |= {"modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "missing_value_tracks_true": tracks}
    nodes |= {"truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [10.0, 20.0]}
    lists = {f"nodes_{k}": v for k, v in nodes.items()} | {
        f"target_{k}": v for k, v in leaves.items()
    }
    tree = node("TreeEnsembleRegressor", "x", "y", domain="ai.onnx.ml", n_targets=1, **lists)
    path = save_model(model([tree], {"x": ["n", 2]}, {"y": ["n", 1]}))
    assert rows_of(mi_run.run(path, "--stream", "--on-error", "skip", stdin="3,1\n3,\n")) == rows


def test_an_imputer_of_some_columns_takes_no_gap_in_the_others(mi_run, save_model):
    fill = {"imputed_value_floats": [9.0], "replaced_value_float": np.nan}
    nodes = [
        node("ArrayFeatureExtractor", "x second", "b", domain="ai.onnx.ml"),
        node("Imputer", "b", "y", domain="ai.onnx.ml", **fill),
    ]
    path = save_model(model(nodes, {"x": ["n", 2]}, {"y": ["n", 1]}, {"second": [1]}))
    run = mi_run(path, "--stream", stdin="1,NA\nNA,1\n", code=3)
    assert rows_of(run) == [[9]]
    assert "takes no missing values there" in run.stderr


def test_commas_in_the_text_of_a_tsv_lose_no_record(mi_run, three_columns):
    table = "a, b, c, d, e, f, g\t1\t2\t3\nh\t4\t5\t6\n"
    for header in ("", "note\ta\tb\tc\n"):
        run = mi_run(three_columns, "--keep", 1, stdin=header + table)
        assert rows_of(run) == [[1, 2, 3], [4, 5, 6]]


def test_a_category_has_the_spaces_that_the_model_knows_it_with(mi_run, save_model):
    keys = {"keys_strings": [" cook", "clerk", "a", "a "], "values_int64s": [1, 2, 3, 4]}
    encoder = node("LabelEncoder", "job", "y", domain="ai.onnx.ml", **keys)
    proto = model([encoder], [value("job", ["n"], object)], [value("y", ["n"], np.int64)])
    proto.opset_import[1].version = 2
    table = "id,job\n1, cook\n2,cook\n3, clerk\n4,a\n5,a \n"
    assert rows_of(mi_run(save_model(proto), "--stream", stdin=table)) == [1, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("inputs", "header", "saying"),
    [
        (["ER+", "ER-"], "ER+,other", 'no column is named after input "ER-"'),
        (["t-1", "b"], "t+1,b", 'no column is named after input "t-1"'),
        (["pm2.5", "b"], "pm25,b", 'no column is named after input "pm2.5"'),
        (["a b", "a_b"], "A B,other", 'column "A B" cannot be both "a b" and "a_b"'),
        (["x", "x1"], "x1,other", 'column "x1" cannot be both'),
        (["größe", "b"], "größe,b", "--encoding"),
    ],
)
def test_a_similar_name_is_not_taken_for_another(mi_run, save_model, inputs, header, saying):
    shapes = {name: ["n", 1] for name in inputs}
    path = save_model(model([node("Sub", inputs, "y")], shapes, {"y": ["n", 1]}))
    table = f"{header}\n5,3\n".encode("cp1252")
    mi_run.refuses(path, "--stream", stdin=table, code=3, saying=saying)


def test_a_series_of_free_width_has_no_gap(mi_run, save_model):
    path = save_model(identity_model(shape=["n", "k"]))
    assert rows_of(mi_run(path, "--stream", stdin="x_02,id,x_01\n2,7,1\n")) == [[1, 2]]
    mi_run.refuses(path, "--stream", stdin="x_0,x_2\n1,1\n", code=3, saying="gap")


def test_a_column_feeds_an_input_with_a_default(mi_run, save_model):
    shapes = {"scale": [1], "x": ["n", 2]}
    divide = [node("Div", "x scale", "y")]
    path = save_model(model(divide, shapes, {"y": ["n", 2]}, {"scale": np.float32([1])}))
    table = "a,Scale,b\n2,2,4\n2,,4\n"
    assert rows_of(mi_run(path, "--stream", stdin=table)) == [[1, 2], [2, 4]]
    assert rows_of(mi_run(path, "-i", "-", stdin="a,Scale,b\n2,2,4\n")) == [[1, 2]]
    assert rows_of(mi_run(path, "-i", "-", stdin="2,4\n")) == [[2, 4]]
    misspelt = "x_0,x_1,scael\n2,4,2\n"
    mi_run.refuses(path, "--stream", stdin=misspelt, code=3, saying='meant for input "scale"')
    assert rows_of(mi_run(path, "--keep", "scael", stdin=misspelt)) == [[2, 4]]
    mi_run.refuses(path, "-i", "-", "-q", stdin=table, code=3, saying="only some rows")


def test_columns_restart_a_state_and_may_not_replace_a_fixed_input(mi_run, save_model, tmp_path):
    shapes = {"x": [1, 2], "sum": [1, 2]}
    path = save_model(model([node("Add", "x sum", "y")], shapes, {"y": [1, 2]}))
    table = "x_0,x_1,sum_0,sum_1\n1,2,,\n1,2,,\n1,2,10,20\n1,2,,\n"
    run = mi_run(path, "--stream", "--state", "y=sum", stdin=table)
    assert rows_of(run) == [[1, 2], [2, 4], [11, 22], [12, 24]]
    (tmp_path / "sum.json").write_text("[0,0]")
    fixed = ["--stream", "-i", f"sum={tmp_path}/sum.json"]
    mi_run.refuses(path, *fixed, stdin=table, code=3, saying='column "sum_0": -i fixes')


def test_stored_columns_come_before_the_names_of_inputs(mi_import, mi_run, three_columns):
    imported = three_columns.with_suffix(".mi")
    mi_import(three_columns, "--columns", "x_2,x_0,x_1")
    assert rows_of(mi_run(imported, "--stream", stdin="x_0,x_1,x_2\n1,2,3\n")) == [[3, 1, 2]]
    mi_import(three_columns, "--columns", "4,2,1")
    assert rows_of(mi_run(imported, "--stream", stdin="1,2,3,4\n")) == [[4, 2, 1]]


def test_a_fixed_input_needs_none_of_its_stored_columns(mi_import, mi_run, save_model, tmp_path):
    shapes = {"a": ["n", 1], "b": ["n", 1]}
    path = save_model(model([node("Sub", "a b", "y")], shapes, {"y": ["n", 1]}))
    mi_import(path, "--columns", "gross,tax")
    (tmp_path / "a.json").write_text("[[10]]")
    flags = ["--stream", "-i", f"a={tmp_path}/a.json"]
    assert rows_of(mi_run(path.with_suffix(".mi"), *flags, stdin="tax\n3\n")) == [[7]]


@pytest.mark.parametrize("way", ["series", "stored", "position"])
def test_very_many_columns_are_matched(mi_import, mi_run, save_model, way):
    """Work that grows with the square of the columns would outlast the timeout."""
    count = 60_000
    path = save_model(identity_model(shape=["n", count]))
    names = [f"x_{i}" if way == "series" else f"g{i}" for i in range(count)]
    if way == "stored":
        lists = [",".join(names[i : i + 10_000]) for i in range(0, count, 10_000)]
        mi_import(path, *(word for each in lists for word in ("--columns", each)))
        path = path.with_suffix(".mi")
    table = ",".join(reversed(names)) + "\n" + ",".join(map(str, range(1, count + 1))) + "\n"
    row = rows_of(mi_run(path, "--stream", stdin=table, timeout=60))[0]
    assert row == [*range(1, count + 1)][:: 1 if way == "position" else -1]


def test_stored_columns_are_found_in_any_order(mi_import, mi_run, three_columns):
    mi_import(three_columns, "--columns", "age,net income,debt")
    imported = three_columns.with_suffix(".mi")
    for flags in (["--stream"], ["-i", "-"]):
        run = mi_run(imported, *flags, stdin="Debt,id,net_income,age\n3,9,2,1\n")
        assert (json.loads(run.stdout), run.stderr) == ({"y": [[1, 2, 3]]}, "")
    mi_run.refuses(imported, "--stream", stdin="age,b,debt\n1,2,3\n", code=3, saying="net income")
    chosen = mi_run(imported, "--stream", "--columns", "c,b,a", stdin="a,b,c\n3,2,1\n")
    bare = mi_run(imported, "--stream", stdin="1,2,3\n")
    assert json.loads(chosen.stdout) == json.loads(bare.stdout) == {"y": [[1, 2, 3]]}
    assert 'no header, so taking the columns as "age", "net income", "debt"' in bare.stderr


def test_without_a_header_the_order_of_several_inputs_is_said(mi_run, person):
    said = 'no header, so taking the columns as "age", "Home_town", "income"'
    assert said in mi_run(person, "--stream", stdin="41,Bonn,2\n").stderr
    assert mi_run(person, "--stream", "--columns", "3,2,1", stdin="2,Bonn,41\n").stderr == ""


@pytest.mark.parametrize("table", ["x_0,x_1,x_2\n", ";;\n,,\n"])
def test_a_header_or_filler_alone_is_a_stream_of_no_records(mi_run, three_columns, table):
    run = mi_run(three_columns, "--stream", stdin=table)
    assert (run.text, run.stderr) == ("", "")


def test_json_fields_fill_inputs_that_are_columns(mi_run, person):
    record = '{"income": 2.5, "age": 41, "Home_town": "Bonn"}\n'
    for flags in (["--stream"], ["-i", "-"]):
        result = json.loads(mi_run(person, *flags, stdin=record).stdout)
        assert result == {"age!": [[41]], "Home_town!": [["Bonn"]], "income!": [[2.5]]}


def test_columns_go_to_inputs_by_name_in_any_order(mi_run, person):
    table = 'note,income,home town,AGE\nx,2.5,"Köln, ""am"" Rhein",41.0\n'
    assert json.loads(mi_run(person, "--stream", stdin=table).stdout) == {
        "age!": [[41]],
        "Home_town!": [['Köln, "am" Rhein']],
        "income!": [[2.5]],
    }
    missing = "years,home town,income\n41,Bonn,2\n"
    mi_run.refuses(person, "--stream", stdin=missing, code=3, saying='input "age"')
    fraction = "age,home town,income\n41.5,Bonn,2\n"
    mi_run.refuses(person, "--stream", stdin=fraction, code=3, saying="does not fit int64")


def test_kept_columns_stay_text_and_never_become_formulas(mi_run, three_columns):
    table = "a,id,b,c\n1,007,2,3\n1,=1+1,2,3\n1,-5,2,3\n1,@x,2,nan\n"
    assert mi_run(three_columns, "--keep", "id", "--format", "csv", stdin=table).text.split() == [
        "id,y_0,y_1,y_2",
        "007,1.0,2.0,3.0",
        "'=1+1,1.0,2.0,3.0",
        "-5,1.0,2.0,3.0",
        "'@x,1.0,2.0,NaN",
    ]
    lines = mi_run(three_columns, "--keep", "id", stdin=table).text.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["007", "=1+1", "-5", "@x"]
    mi_run.refuses(three_columns, "--keep", "key", stdin=table, code=3, saying='"a", "id"')


def test_a_whole_table_comes_out_as_rows(mi_run, three_columns):
    run = mi_run(three_columns, "-i", "-", "--format", "tsv", "--no-header", stdin="1,2,3\n4,5,6")
    assert run.text == "1.0\t2.0\t3.0\n4.0\t5.0\t6.0\n"


def test_class_probabilities_from_a_zipmap_get_a_column_each(mi_run, save_model):
    zipmap = node("ZipMap", "x", "p", domain="ai.onnx.ml", classlabels_strings=["no", "yes"])
    proto = model([zipmap], {"x": ["n", 2]}, {"p": None})
    proto.graph.output[0].ClearField("type")
    run = [save_model(proto), "--stream", "--batch", 2]
    table = "0.25,0.75\n1,0\n0.5,0.5\n"
    rows = mi_run(*run, "--format", "csv", stdin=table).text.split()
    assert rows == ["p_no,p_yes", "0.25,0.75", "1.0,0.0", "0.5,0.5"]
    best = mi_run(*run, "--top", 1, stdin=table).text.split()
    assert [json.loads(line)["p"][0]["label"] for line in best] == ["yes", "no", "no"]


def test_a_kept_cell_keeps_its_bytes(mi_run, three_columns):
    flags = [three_columns, "--keep", "id", "--format", "csv", "--no-header"]
    table = "id,a,b,c\n+4930123,1,2,3\n x ,1,2,3\n東京,1,2,3\n".encode("shift_jis")
    ids = [line.split(b",")[0] for line in mi_run(*flags, stdin=table).stdout.splitlines()]
    assert ids == [b"+4930123", b'" x "', "東京".encode("shift_jis")]
    assert "東京," in mi_run(*flags, "--encoding", "shift_jis", stdin=table).text
    assert mi_run(*flags, stdin="a, id, b, c\n1, x, 2, 3\n").text == "x,1.0,2.0,3.0\n"


def test_text_for_a_model_needs_its_encoding(mi_run, person):
    table = "age,home town,income\n41,Köln,2\n".encode("cp1252")
    mi_run.refuses(person, "--stream", stdin=table, code=3, saying="--encoding")
    for flags in (["--stream"], ["-i", "-"]):
        run = mi_run(person, *flags, "--encoding", "windows-1252", stdin=table)
        assert results(run)[0]["Home_town!"] == [["Köln"]]
    mi_run.refuses(person, "--encoding", "klingon", code=2, saying="iconv --list")


def test_an_empty_text_keeps_its_row_on_the_way_out_and_in(mi_run, save_model):
    path = save_model(identity_model(object, ["n", 1]))
    run = mi_run(path, "--stream", "--format", "csv", stdin='x\na\n""\n\nb\n\n')
    assert [row["y"] for row in csv.DictReader(io.StringIO(run.text))] == ["a", "", "", "b"]


def test_a_terminal_gets_no_control_characters_from_a_table(mi_run, three_columns):
    command = mi_run.command(three_columns, "-q", "--keep", "id", "--format", "csv")
    shown = "id,y_0,y_1,y_2\r\na\\x1b[2J\\x9b,1.0,2.0,3.0\r\n"
    assert on_terminal(command, stdin=b"id,a,b,c\na\x1b[2J\x9b,1,2,3\n") == (0, shown)


@pytest.mark.parametrize("end", ["", ","])
def test_a_comma_in_a_value_does_not_shift_columns_into_an_empty_last_one(
    mi_run, three_columns, end
):
    rows = ["7,1,2,3,", "8,5,4,5,6,", "9,7,8,9,late"]
    table = "id,x_0,x_1,x_2,note\n" + "".join(f"{row}{end}\n" for row in rows)
    run = mi_run(three_columns, "--keep", "id", "--on-error", "skip", stdin=table, code=3)
    assert rows_of(run) == [[1, 2, 3], None, [7, 8, 9]]
    assert "but the table has 5 columns" in run.stderr


def test_json_below_a_line_of_text_is_not_taken_for_a_table(mi_run, three_columns):
    lines = 'starting\n{"x":[1,2,3]}\n{"x":[4,5,6]}\n'
    flags = [three_columns, "--stream", "--on-error", "skip"]
    mi_run.refuses(*flags, stdin=lines, code=3, saying="--input-format jsonl")
    run = mi_run(*flags, "--input-format", "jsonl", stdin=lines, code=3)
    assert rows_of(run) == [None, [1, 2, 3], [4, 5, 6]]


def test_a_header_of_numbers_is_taken_with_the_flag_that_the_error_names(mi_run, three_columns):
    table = "id,2020,2021,2022\nq,6,7,8\n"
    flags = [three_columns, "--stream", "--columns", "2020,2021,2022"]
    mi_run.refuses(*flags, stdin=table, code=3, saying="--input-header yes")
    assert rows_of(mi_run(*flags, "--input-header", "yes", stdin=table)) == [[6, 7, 8]]
