"""Work that carries all of its input, so that it can be cached, or done on another machine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from operator import methodcaller

from shadir.batch.cache_keys import RecipeIdentity, check_key, key_of, own_version
from shadir.batch.optimizer import Optimizer, Result
from shadir.batch.parallel import WEIGHT_OF_A_CHECK, WEIGHT_OF_A_COMPILER, WEIGHT_OF_AN_ITEM
from shadir.sources.options import SourceOptions
from shadir.sources.snapshot import Snapshot


class Unit:
    """A translation unit: sources and their options. `key` covers all but the included files."""

    def __init__(self, sources: Sequence[Snapshot], options: SourceOptions) -> None:
        self.sources = sources
        # The snapshots have the folders, in a form that is the same in every checkout.
        self.options = options.replace([], options.defines)
        self.key = key_of(
            own_version(),
            vars(self.options),
            [(each.path, each.source.digest, each.compiler, each.include_dirs) for each in sources],
        )
        self.is_cacheable = not any(each.in_place for each in sources)
        self.is_portable = all(each.is_portable for each in sources)
        self.weight = WEIGHT_OF_AN_ITEM + sum(
            len(each.source.content) + (WEIGHT_OF_A_COMPILER if each.language else 0)
            for each in sources
        )


class Task(ABC):
    """`detail` tells it from every other task on that unit. `number` is for whoever made it."""

    def __init__(self, number: int, unit: Unit, detail: bytes, identity: RecipeIdentity) -> None:
        self.number = number
        self.unit = unit
        self.detail = detail
        self.identity = identity
        self.weight = unit.weight

    @abstractmethod
    def run(self) -> list[Result]:
        """A result for each source, or else one that has an error."""


perform: Callable[[Task], list[Result]] = methodcaller("run")


class FileTask(Task):
    """What `shadir opt` does to a file. `identity` is that of the optimiser's recipe."""

    def __init__(
        self,
        number: int,
        source: Snapshot,
        optimizer: Optimizer,
        language: str,
        identity: RecipeIdentity,
    ) -> None:
        keys = {"recipe": identity.key, "options": None, "check": check_key(optimizer.check)}
        detail = key_of(vars(optimizer) | keys, language)
        super().__init__(number, Unit([source], optimizer.options), detail, identity)
        self._optimizer, self._language = optimizer, language
        self.weight += WEIGHT_OF_A_CHECK if optimizer.check else 0

    def run(self) -> list[Result]:
        (snapshot,) = self.unit.sources
        used: list[str] = []
        compiler = partial(snapshot.compile, used)
        content = snapshot.source.content
        result = self._optimizer.content(snapshot.path, content, self._language, compiler)
        result.includes = used
        return [result]
