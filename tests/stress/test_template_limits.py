"""A template renders before the run's clock starts, so it has limits of its own."""

import pytest

from agentcore import InvalidInput, Template
from agentcore.prompt import bounded

NESTED = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(bounded, "MAX_LOOP_ROUNDS", 10)


@pytest.mark.parametrize(
    "text", [NESTED, "{% include 'nested.j2' %}", "{{ 'x' * 10 ** 10 }}", "{{ 9 ** (9 ** 9) }}"]
)
def test_endless_work_is_refused_at_its_line(project, text):
    project.write("nested.j2", f"\n{NESTED}")
    with pytest.raises(InvalidInput, match=r"\.j2:2: .* over the limit"):
        Template.load(project.write("t.j2", f"\n{text}")).render({})


def test_each_rendering_has_the_whole_allowance(project):
    text = "{% for a in 'abcdef' if a != 'b' %}{{ a * 2 }}{{ loop.revindex ** 2 }} {% endfor %}"
    template = Template.load(project.write("t.j2", text))
    assert template.render({}) == template.render({}) == "aa25 cc16 dd9 ee4 ff1 "
