import json

import jsonschema
import pytest

from scripts.generate import ROOT, generated
from tests.support.project import bash
from tests.support.server import HttpError, Say


def validator(name):
    return jsonschema.Draft202012Validator(json.loads((ROOT / f"schemas/{name}.json").read_text()))


def test_generated_files_are_current():
    stale = [path.name for path, content in generated().items() if path.read_text() != content]
    assert stale == [], "run `make generated`"


def test_a_real_run_fits_the_published_schemas(project):
    retry = HttpError(500, headers={"retry-after-ms": "1"})
    ran = project.run(
        [retry, Say("Hi", [bash("ls"), bash("git push")], reasoning="Hm"), "Done."], api="anthropic"
    )
    validator("result").validate(ran.json)
    for record in ran.records():
        validator("transcript").validate(record)
    with pytest.raises(jsonschema.ValidationError):
        validator("transcript").validate(ran.records()[0] | {"type": "request"})
