"""Finding skills, and reading their descriptions, bodies and files."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from ...contracts.run import Run
from ...contracts.services import Skill
from ...errors import ToolError
from ...loading.front_matter import split_front_matter
from ...loading.yaml_nodes import DocumentError, Node, field_name
from ...runtime.run import run_state
from ...util.dirs import config_folder
from ...util.lazy_regex import lazy_regex
from ...util.programs import is_within
from ...util.text import did_you_mean, one_line
from ...workspace.instructions import InstructionFiles, Trust, trusted, untrusted
from ..context_files import repository_instructions

FILE_NAME = "SKILL.md"
MAX_SKILLS = 100
MAX_FILES = 200
MAX_DESCRIPTION = 1024

_READ_BYTES = 1 << 20
_NAME = lazy_regex(r"\w[\w .:-]{0,63}")
_SKILL_FOLDERS = (".agents/skills", ".claude/skills")  # a folder's first one with a skill counts
# Other agents read these values as text, so skills have what YAML would refuse or cut short:
# `description: Use when: ...`, `description: See issue #12`, `globs: *.ts`.
_LOOSE_VALUE = lazy_regex(
    r"""(?mx)^( description:(?:\ +|\ *\n\ +)(?=[^\s"'>|\#\[{&!*]) | (?:argument-hint|globs):\ +(?=[*\[]) )
    ( .* (?:\n[ \t]+\S.*)* )"""
)


class _FrontMatter(Struct):
    description: str
    name: str = ""
    disable_model_invocation: bool = False
    triggers: tuple[str, ...] = ()


class _Place(Struct, frozen=True):
    """Where skills are read from, and what may be read there without an allow rule."""

    files: InstructionFiles
    trust: Trust


class SkillRegistry:
    """One run's skills. Of two with one name, the host's wins, then the nearest one, then the user's."""

    def __init__(
        self, run: Run, given: Iterable[Skill | str | os.PathLike[str]], *, workspace: bool, user: bool
    ) -> None:
        self._run = run
        self._skills: dict[str, Skill] = {}
        self._places: dict[str, _Place] = {}  # by the skill's name
        for skill, place in self._find_all(given, workspace, user):
            if skill.name in self._skills:
                run.warn(
                    "skill", f"{skill.folder}: another skill is named '{skill.name}', and is used instead."
                )
            elif len(self._skills) == MAX_SKILLS:
                run.warn("skill", f"Only the first {MAX_SKILLS} skills are loaded.")
                break
            else:
                self._skills[skill.name], self._places[skill.name] = skill, place

    def __len__(self) -> int:
        return len(self._skills)

    def list(self) -> Sequence[Skill]:
        return sorted(self._skills.values(), key=lambda skill: skill.name)

    def load(self, name: str, file: str | None = None) -> str:
        """Return a skill's body, or a file inside its folder. Raises `ToolError`."""
        skill = self._get(name)
        return self._run.redact(
            skill.body if file in (None, "", FILE_NAME) else self._read(skill, file or "")
        )

    def files(self, name: str) -> Sequence[str]:
        """Return the paths of the files that a skill has beside its body."""
        skill, place = self._get(name), self._places[name]
        found = [*skill.files]
        if skill.folder:
            paths = islice(place.files.walk(skill.folder), MAX_FILES * 2)
            readable = (path for path in paths if place.files.may_read(path, place.trust))
            found += [os.path.relpath(path, skill.folder) for path in readable]
        return [file for file in found[:MAX_FILES] if file != FILE_NAME]

    def _get(self, name: str) -> Skill:
        if name not in self._skills:
            raise ToolError(f"There is no skill '{name[:100]}'. {did_you_mean(name[:100], self._skills)}")
        return self._skills[name]

    def _read(self, skill: Skill, file: str) -> str:
        if file in skill.files:
            return skill.files[file]
        place, path = self._places[skill.name], os.path.join(skill.folder or "", file)
        resolve = place.files.resolve
        if not skill.folder or "\0" in file or not is_within(resolve(path), resolve(skill.folder)):
            raise ToolError(f"'{file}' is not inside the skill {skill.name}.")
        return place.files.read(path, _READ_BYTES, place.trust)

    def _find_all(
        self, given: Iterable[Skill | str | os.PathLike[str]], workspace: bool, user: bool
    ) -> Iterator[tuple[Skill, _Place]]:
        """Yield every skill, in the order in which they win."""
        state = run_state(self._run)
        disk = InstructionFiles(state.engine)
        operators = _Place(disk, trusted)
        for each in given:
            if isinstance(each, Skill):
                yield each, operators if each.trusted else _Place(disk, untrusted)
            elif os.path.isdir(each):
                yield from self._found_in(os.path.abspath(each), operators)
            else:
                self._run.warn("skill", f"{each} is not a folder, so no skill is loaded from it.")
        if workspace:
            repository = repository_instructions(self._run)
            for folder in reversed(repository.folders):
                roots = [f"{folder}/{name}" for name in _SKILL_FOLDERS]
                place = _Place(repository.files, repository.trust(folder, *roots))
                yield from next(filter(None, ([*self._found_in(root, place)] for root in roots)), ())
        if user:
            for base in (config_folder(state.settings.environ), f"{state.engine.places.home}/.agents"):
                yield from self._found_in(f"{base}/skills", operators)

    def _found_in(self, root: str, place: _Place) -> Iterator[tuple[Skill, _Place]]:
        """Yield the skills in the folders of `root`. An operator may also name one skill's own folder."""
        is_operators = place.trust is trusted
        try:
            entries = place.files.entries(root)
        except ToolError as error:
            self._run.warn("skill", f"The skills in {root} are not loaded. {error}")
            return
        folders = sorted(f"{root}/{name}" for name, is_folder in entries.items() if is_folder)
        for folder in [root] if is_operators and FILE_NAME in entries else folders[: MAX_SKILLS * 2]:
            path = f"{folder}/{FILE_NAME}"
            try:
                yield _parse(place.files.read(path, _READ_BYTES, place.trust), path, is_operators), place
            except DocumentError as error:
                self._run.warn("skill", f"A skill is not loaded. {error}")
            except ToolError as error:
                self._run.warn("skill", f"A skill is not loaded. {path}: {error}")


def _parse(text: str, path: str, is_trusted: bool) -> Skill:
    head, dashes, rest = text.partition("\n---")
    head = _LOOSE_VALUE.sub(
        lambda line: line[1] + json.dumps(" ".join(line[2].split()), ensure_ascii=False), head
    )
    front, body = split_front_matter(head + dashes + rest, path)
    assert isinstance(front.value, dict)
    ours = {
        key: node for key, node in front.value.items() if field_name(key) in _FrontMatter.__struct_fields__
    }
    given = Node(ours, path, front.line).convert(_FrontMatter)  # other agents' keys are passed over
    folder = os.path.dirname(path)
    if not _NAME.fullmatch(name := given.name.strip() or os.path.basename(folder)):
        raise front.error(
            f"'{one_line(name, 80)}' cannot name a skill.", "Use up to 64 letters, digits and hyphens."
        )
    return Skill(
        name,
        given.description,
        body.strip(),
        given.triggers,
        listed=not given.disable_model_invocation,
        folder=folder,
        trusted=is_trusted,
    )
