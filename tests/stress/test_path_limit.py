from tests.support.server import call


def test_an_endless_path_is_refused_before_any_folder_is_made(project):
    ran = project.run([call("write", path="a/" * 20_000 + "f", content=""), "Done."])
    assert "at most 4,096 characters" in ran.results[0] and not (project / "a").exists()
