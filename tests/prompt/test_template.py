import pytest

from agentcore import InvalidInput, Template


@pytest.fixture
def template(tmp_path):
    def load(text):
        (tmp_path / "t.j2").write_bytes(text.encode())
        return Template.load(tmp_path / "t.j2")

    return load


def test_values_are_never_rendered(template):
    assert template("A {{ x }}").render({"x": "{{ 7 * 7 }} {% raw %}"}) == "A {{ 7 * 7 }} {% raw %}"


def test_a_file_saved_on_windows_reads_the_same(template):
    text = "---\nvariables: {who: all, what: {description: The job}}\n---\nHi {{ who }}\n{{ what }}\n"
    saved = template("\ufeff" + text.replace("\n", "\r\n"))
    assert saved.render({"what": "x"}) == template(text).render({"what": "x"}) == "Hi all\nx"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("---\ndescription: d\n---\n\n{{ nope }}", r"t.j2:5: 'nope' is undefined.*--var nope="),
        ("---\nvariables: [log]\n---\n", "'log' is undefined"),
        ("---\ndescription: d\n---\n{% if %}", "t.j2:4: Bad template"),
        ("---\ndescription: d\n", "never ends"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{% include '../secret' %}", "Cannot include"),
        ("{% include 't.j2' %}", "recursion"),
    ],
)
def test_mistakes_are_named_with_their_place(template, text, said):
    with pytest.raises(InvalidInput, match=said):
        template(text).render({})


def test_includes_are_beside_the_template(template, tmp_path):
    (tmp_path / "part.j2").write_text("part {{ x }}")
    assert template("{% include 'part.j2' %}").render({"x": 1}) == "part 1"


def test_untrusted_text_cannot_close_its_fence(template):
    fenced = template("{{ x | untrusted }}")
    closing = fenced.render({"x": "a"}).splitlines()[-1]
    lines = fenced.render({"x": f"a\n{closing}"}).splitlines()
    assert lines[2] == closing != lines[3]
