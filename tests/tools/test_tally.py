import pytest
import tally

PASSED = "<testcase/>"


@pytest.mark.parametrize("cases, status, total, exit_status", [
    (PASSED * 2, 0, "2 passed, 0 failed", 0),
    (PASSED + '<testcase><skipped/></testcase><testcase status="notrun"/>', 0, "1 passed, 0 failed, 2 skipped", 0),
    (PASSED + "<testcase><failure/></testcase><testcase><error/></testcase>", 1, "1 passed, 2 failed", 1),
    pytest.param(PASSED, 23, "1 passed, 1 failed", 1, id="leak after the report"),
    pytest.param("", 0, "0 passed, 1 failed", 1, id="no tests"),
    pytest.param("<testca", 0, "0 passed, 1 failed", 1, id="broken report"),
    pytest.param(None, 0, "0 passed, 1 failed", 1, id="no report"),
])
def test_the_last_line_is_the_total(tmp_path, capsys, cases, status, total, exit_status):
    (tmp_path / "unit.status").write_text(f"{status}\n")
    if cases is not None:
        (tmp_path / "unit.xml").write_text(f"<testsuite>{cases}</testsuite>")
    assert tally.main(tmp_path) == exit_status
    assert capsys.readouterr().out.splitlines()[-1] == total
