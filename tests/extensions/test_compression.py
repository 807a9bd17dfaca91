from tests.support.project import bash
from tests.support.server import call


def numbers(first, last):
    return [str(number) for number in range(first, last + 1)]


def test_the_model_gets_the_end_of_shell_output_and_the_transcript_all_of_it(project):
    project.write("long.txt", "\n".join(numbers(1, 100)))
    replies = [bash("seq 100; exit 7"), bash("seq 30; exit 1"), call("read", path="long.txt"), "Done."]
    ran = project.run(replies, "--compress-output")
    long, short, read = (result.split("\n") for result in ran.results)
    assert "70 earlier lines" in long[0] and long[1:] == [*numbers(71, 100), "[Exit status 7]"]
    assert short == [*numbers(1, 30), "[Exit status 1]"]
    assert len(read) >= 100
    kept = [record.get("full_text") for record in ran.records("tool.result")]
    assert kept == ["\n".join([*numbers(1, 100), "[Exit status 7]"]), None, None]
