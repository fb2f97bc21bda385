from pathlib import Path

import pytest

from codegen.importer.supported import limit_table, operator_table

PAGE = Path(__file__).parents[3] / "docs/operators.md"


@pytest.mark.parametrize("table", [operator_table, limit_table])
def test_the_docs_are_current(table):
    cure = "paste in what `python -m codegen.importer.supported` prints"
    assert f"\n\n{table()}\n\n" in PAGE.read_text("utf-8"), cure
