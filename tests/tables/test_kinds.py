import pytest

SCATTERED = [n * n % 101 for n in range(1, 31)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("income", SCATTERED, "number"),
        ("amount_paid", SCATTERED, "number"),
        ("children number", [0, 1, 2, 1], "number"),
        ("month", ["01", "07", "12"], "number"),
        ("CustomerID", [4, 9, 4], "id"),
        ("customerid", SCATTERED, "id"),
        ("Sample Number", SCATTERED, "id"),
        ("entry", range(100, 130), "id"),
        ("agent", ["007", "123", "950"], "id"),
        ("customer", ["C1", "C2", "C3"], "id"),
        ("fee", [3, 3, 3], "constant"),
        ("country", ["NA", "DE", "FR", "DE"], "category"),
        ("cluster", [0, 1, -1, 0], "category"),
        ("cluster_2", [0, 1, 2, 0], "category"),
        ("joined", ["2024-01-31", "2024-02-01"], "date"),
        ("order_date", [20240131, 20240201], "date"),
        ("remark", ["came late and left very early", "asked for a second cup of tea"], "text"),
    ],
)
def test_kinds(read, name, cells, kind):
    text = f"{name},x\n" + "".join(f"{cell},{row}.5\n" for row, cell in enumerate(cells))
    assert read(text).columns[0].kind == kind
