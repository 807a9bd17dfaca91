import pytest

from tests.support.project import ROOT

pytestmark = pytest.mark.shared


def test_every_case_is_decided_as_expected(project):
    ran = project.cli("policy", "test", *ROOT.parent.glob("shared/policy-cases/*.yaml"), "-o", "json")
    assert ran.code == 0 and all(report["passed"] for report in ran.json), ran.stdout + ran.stderr
