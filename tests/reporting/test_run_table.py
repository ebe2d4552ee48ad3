import pytest

from finbench.records.info import EstimateInfo
from finbench.reporting.run_table import _figures


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (4.47781, 0.00652, "4.4778, standard error 0.0065"),
        (123456.7, 1234.5, "123457, standard error 1234"),
        (0.25, None, "0.25"),
    ],
)
def test_an_estimate_has_the_digits_that_its_error_supports(value, error, text):
    assert _figures(EstimateInfo(value, error)) == text
