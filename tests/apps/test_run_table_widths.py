"""Rows that are wider than their header."""

import json

from support.runs import identity_model


def test_a_first_record_that_may_be_shifted_is_refused_with_the_way_out(mi_run, save_model):
    flags = [save_model(identity_model(shape=["n", 2])), "--stream"]
    rows = "8,5,3,4,\n"
    mi_run.refuses(*flags, stdin="id,x_0,x_1,note\n" + rows, code=3, saying="end the header")
    assert json.loads(mi_run(*flags, stdin="id,x_0,x_1,note,\n" + rows).text) == {"y": [[5, 3]]}


def test_a_last_column_of_text_shows_that_nothing_has_shifted(mi_run, save_model):
    path = save_model(identity_model(shape=["n", 2]))
    run = mi_run(path, "--stream", stdin="id,x_0,x_1,note\n8,5,3,late,\n")
    assert json.loads(run.text) == {"y": [[5, 3]]}
