"""Resolves a project on one stack to the versions that it has on the others, and says what forced any that differ."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import discard
from torchmatrix._project.companions import compile_with_companions
from torchmatrix._project.shared_versions import departures, public
from torchmatrix._project.source_builds import Compiler, Question
from torchmatrix._stacks.compiling import NO_PYTHON_DOWNLOAD
from torchmatrix._stacks.lockfile import Pin
from torchmatrix._stacks.sources import Sources
from torchmatrix._stacks.target import Target

# Each explanation takes a run of uv or two.
_MOST_EXPLAINED = 12
_LONGEST_EXPLANATION = 300
_FIRST_CAUSE = re.compile(r"Because (?P<cause>.*?)(?:,? and you require|, we can conclude)")


@dataclass(frozen=True)
class Aligner:
    question: Question  # it prefers the stack's own versions
    target: Target
    sources: Sources

    def versions_on(self, python: str, shared: Mapping[str, str]) -> dict[str, str]:
        """Return the versions that the project would get on another Python, or none if it cannot run there."""
        question = replace(self.question, preferred={**shared, **self.question.preferred})
        with contextlib.suppress(BuildError):
            pins = self._try(question, replace(self.target, python=python))
            return {pin.name: public(pin.version) for pin in pins if pin.version and pin.name not in question.fixed}
        return {}

    def resolve(self, compiler: Compiler, shared: Mapping[str, str]) -> list[Pin]:
        """Resolve to the stack's own versions where they fit, and else to the shared ones."""
        in_stack = self.question.preferred
        first_choice = {**shared, **in_stack}
        pins = compile_with_companions(compiler, replace(self.question, preferred=first_choice))

        preferred = dict(first_choice)
        for pin in departures(pins, shared):
            if in_stack.get(pin.name) != pin.version:
                preferred[pin.name] = shared[pin.name]
        followers = [pin for pin in pins if pin.name not in in_stack and shared.get(pin.name) == pin.version]
        for pin in self._without_wheel(followers):  # another version's wheel is better than an hour of compiling
            del preferred[pin.name]
        if preferred == first_choice:
            return pins
        return compile_with_companions(compiler, replace(self.question, preferred=preferred))

    def _without_wheel(self, pins: Sequence[Pin]) -> list[Pin]:
        """List the pins that have wheels for other Pythons or platforms, but none for this stack."""
        with_several_files = [pin for pin in pins if pin.section == "tools" and len(pin.hashes) > 1]
        if not with_several_files or self._are_wheels(with_several_files):
            return []
        return [pin for pin in with_several_files if not self._are_wheels([pin])]

    def _are_wheels(self, pins: Sequence[Pin]) -> bool:
        requirements = [f"{pin.name}=={pin.version}" for pin in pins]
        question = Question("looking for wheels", requirements, options=["--no-deps", "--only-binary", ":all:"])
        return not self._complaint(question)

    def explain(self, pins: Sequence[Pin], shared: Mapping[str, str]) -> dict[str, str]:
        """Say for each pin that the stack lacks, and that differs from the shared version, what forced it."""
        added = [pin for pin in pins if self.question.preferred.get(pin.name) != pin.version]
        reasons = {}
        for pin in departures(added, shared)[:_MOST_EXPLAINED]:
            if reason := self._obstacle(pin.name, shared[pin.name], pins):
                reasons[pin.name] = reason
        return reasons

    def _obstacle(self, name: str, version: str, pins: Sequence[Pin]) -> str:
        """Ask uv why a version cannot be had: by itself, or else beside the other pins."""
        alone = replace(self.question, requirements=[f"{name}=={version}"], other_lines=())
        others = [f"{pin.name}=={pin.version}" for pin in pins if pin.version and pin.name != name]
        beside_others = replace(
            self.question,
            requirements=[*self.question.requirements, f"{name}=={version}"],
            constraints=[*self.question.constraints, *others],
        )
        for question in (alone, beside_others):
            if cause := _FIRST_CAUSE.search(self._complaint(question)):
                return cause["cause"][:_LONGEST_EXPLANATION]
        if self._are_wheels([Pin(name, version)]):
            return ""
        return f"{name} {version} has no wheel for Python {self.target.python} on {self.target.platform}"

    def _complaint(self, question: Question) -> str:
        """Return uv's error on one line, or nothing if the question has an answer."""
        try:
            self._try(question, self.target)
        except BuildError as error:
            return " ".join(str(error).split())
        return ""

    def _try(self, question: Question, target: Target) -> list[Pin]:
        """Resolve without a log, and without building anything in the stack."""
        question = replace(question, options=[*question.options, NO_PYTHON_DOWNLOAD])
        return compile_with_companions(Compiler(target, self.sources, discard, None), question)
