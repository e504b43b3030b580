"""Saved JSON files that cannot be read."""

import pytest

from gpurun.audit import report
from gpurun.base.errors import InputError


@pytest.mark.parametrize(
    "text, hint",
    [
        ('{"format": 1, "cases": [', "cut short"),
        ('{"format": 99}', "format 99.*Upgrade"),
        ('{"format": 1}', "not a gpurun report"),
    ],
)
def test_an_unreadable_report_is_named_with_its_fault(tmp_path, text, hint):
    (tmp_path / "saved.json").write_text(text)
    with pytest.raises(InputError, match=rf"saved\.json: .*{hint}"):
        report.load(tmp_path / "saved.json")
