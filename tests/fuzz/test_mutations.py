"""A sample of what scripts/check mutations runs."""

import pytest
from mutations import CASES, try_case


@pytest.mark.parametrize("kind", CASES)
def test_a_damaged_file_gives_an_answer_or_a_one_line_refusal(kind, tmp_path):
    outcomes = {try_case(kind, seed, tmp_path) for seed in range(100)}
    assert {0, 3} <= outcomes <= {0, 2, 3, 4, 5}
