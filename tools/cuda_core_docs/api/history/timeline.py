"""Follow each object from snapshot to snapshot, through its moves and renames."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from packaging.version import Version

from cuda_core_docs.api.history import signatures
from cuda_core_docs.api.history.format import (
    RENAMES,
    Renames,
    Snapshot,
    find_versions,
    read_renames,
    read_snapshot,
)
from cuda_core_docs.errors import UserError

# "unlisted": an import stopped working, although the object lives on.
Kind = Literal["added", "moved", "renamed", "changed", "unlisted", "removed"]


def owner_of(name: str) -> str:
    return name.rpartition(".")[0]


def short(name: str) -> str:
    return name.rpartition(".")[2]


@dataclass(frozen=True)
class Change:
    """What one release did to one object."""

    version: str
    kind: Kind
    name: str  # In that release, or for a removal in the one before.
    old: str = ""  # The name that it had, or that stopped working.
    text: str = ""  # What changed, or for a removal what to do now.
    brief: str = ""  # The same, without what the changes to its members tell.


@dataclass(eq=False)
class Life:
    """One object across the releases."""

    name: str  # The last that it had.
    born: str  # The first release that held it, even in private.
    parent: "Life | None"
    changes: list[Change] = field(default_factory=list)
    exported: bool = False  # Whether any release let you import it.
    alive: bool = True


class Release:
    """A snapshot, with inherited members filled in."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.version = snapshot.version
        self.aliases = snapshot.aliases
        self.own = snapshot.objects
        self.members: dict[str, dict[str, str]] = {
            name: {} for name in self.own if owner_of(name) not in self.own
        }
        for name, spelling in self.own.items():
            if name not in self.members:
                self.members[owner_of(name)][short(name)] = spelling
        own_members = dict(self.members)
        for name, bases in snapshot.bases.items():
            for base in bases:
                self.members[name] = own_members[base] | self.members[name]
        self.exported = self.members.keys() - set(snapshot.unexported)
        self.importable = self.exported | self.aliases.keys()


class History:
    """Every object's life. ``returned`` names the unexported classes that count."""

    def __init__(
        self,
        snapshots: Iterable[Snapshot],
        renames: Mapping[str, Renames],
        returned: Collection[str] = (),
    ) -> None:
        self.versions: list[str] = []
        self.current: dict[str, Life] = {}
        self._lives: list[Life] = []
        old = Release(Snapshot(0, "", "", {}, {}, {}, {}, []))
        for snapshot in snapshots:
            new = Release(snapshot)
            step = _Step(old, new, renames.get(new.version, Renames()), self.current)
            self.current = step.lives
            self._lives += step.births
            self.versions.append(new.version)
            old = new
        self.importable = old.importable
        self._returned = returned

    def changes(self, version: str | None = None) -> Iterator[tuple[Life, Change]]:
        """Yield the changes to public objects, in one release or in all."""
        for life in sorted(self._lives, key=lambda life: life.name):
            top = life.parent or life
            if top.exported or (top.alive and top.name in self._returned):
                for change in life.changes:
                    if version in (None, change.version):
                        yield life, change


def load_history(folder: Path, pin: str, returned: Collection[str] = ()) -> History:
    """Read the history up to the pinned release."""
    versions = [v for v in find_versions(folder, ".json") if Version(v) <= Version(pin)]
    if pin not in versions:
        raise UserError(
            f"{folder}: has no snapshot of the pinned release. "
            f"Run `cuda-core-docs snapshot {pin}`."
        )
    snapshots = [read_snapshot(folder, version) for version in versions]
    return History(snapshots, read_renames(folder), returned)


class _Step:
    """Carry the lives of one release into the next."""

    def __init__(
        self, old: Release, new: Release, hints: Renames, lives: dict[str, Life]
    ) -> None:
        self.old, self.new, self.hints, self.before = old, new, hints, lives
        self.lives: dict[str, Life] = {}
        self.births: list[Life] = []
        self.unused = {*hints.renamed, *hints.removed}
        for name in old.members:
            self._carry_object(name)
        for name in new.members:
            if name not in self.lives:
                life = self._bear(name, None)
                self._note(life, "added")
                for member in new.members[name]:
                    self._bear(f"{name}.{member}", life)
            self.lives[name].exported |= name in new.exported
        for name in sorted(old.importable - new.importable):
            life = lives[old.aliases.get(name, name)]
            if life.alive and (name in old.aliases or life.name not in new.exported):
                self._note(life, "unlisted", old=name)
        if self.unused and old.version:
            raise UserError(
                f"{RENAMES}: the snapshots don't show {new.version} renaming or "
                f"removing {', '.join(sorted(self.unused))}. Check both spellings."
            )

    def _find_heir(self, name: str) -> str | None:
        """Return a top-level object's next name."""
        if name in self.new.members:
            return name
        if name in self.new.aliases:
            return self.new.aliases[name]
        wanted = self.hints.renamed.get(name, short(name))
        arrivals = self.new.members.keys() - self.old.members.keys() - self.lives.keys()
        found = [other for other in arrivals if short(other) == wanted]
        return found[0] if len(found) == 1 and name not in self.hints.removed else None

    def _carry_object(self, name: str) -> None:
        life, heir = self.before[name], self._find_heir(name)
        if heir is None or heir in self.lives:
            self._end(life)
            for member in self.old.members[name]:
                self.before[f"{name}.{member}"].alive = False
            return
        self._carry(life, heir)
        is_exported = heir in self.new.exported
        if is_exported and not life.exported:
            life.changes.clear()  # Its public life starts here.
            self._note(life, "added")
        elif short(name) != short(heir):
            self._note(life, "renamed", old=name)
        elif name != heir and is_exported:
            self._note(life, "moved", old=name)
        renamed = self._carry_members(name, heir)
        # Nobody calls the constructor of a class that can't be imported.
        if is_exported and name in self.old.exported:
            fields = self.old.members[name].keys() ^ self.new.members[heir].keys()
            self._compare(life, self.old.own[name], self.new.own[heir], renamed, fields)

    def _carry_members(self, owner: str, heir: str) -> dict[str, str]:
        """Carry a class's members, and return those that were renamed."""
        before, after = self.old.members[owner], self.new.members[heir]
        renamed = {}
        for member, spelling in before.items():
            name = f"{owner}.{member}"
            life = self.before[name]
            now = member if member in after else self.hints.renamed.get(name, member)
            # What a base class hands down is told once, for that base.
            is_own = name in self.old.own
            if now not in after:
                life.alive = False
                if is_own and self.new.own[heir] != "borrowed":
                    self._end(life)
                continue
            self._carry(life, f"{heir}.{now}")
            if now != member:
                renamed[member] = now
                self._note(life, "renamed", old=name)
            if is_own or life.name in self.new.own:
                self._compare(life, spelling, after[now], {}, ())
        for member in after:
            if (name := f"{heir}.{member}") not in self.lives:
                life = self._bear(name, self.lives[heir])
                was_hidden = (
                    name in self.hints.existed or self.old.own[owner] == "borrowed"
                )
                if name in self.new.own and not was_hidden:
                    self._note(life, "added")
        return renamed

    def _compare(
        self,
        life: Life,
        old: str,
        new: str,
        renamed: Mapping[str, str],
        fields: Collection[str],
    ) -> None:
        if sentences := signatures.compare(old, new, renamed):
            brief = signatures.compare(old, new, renamed, fields)
            self._note(life, "changed", text=" ".join(sentences), brief=" ".join(brief))

    def _carry(self, life: Life, name: str) -> None:
        if short(life.name) != short(name):
            self.unused.discard(life.name)
        life.name = name
        self.lives[name] = life

    def _bear(self, name: str, parent: Life | None) -> Life:
        life = self.lives[name] = Life(name, self.new.version, parent)
        self.births.append(life)
        return life

    def _end(self, life: Life) -> None:
        life.alive = False
        if advice := self.hints.removed.get(life.name, ""):
            self.unused.discard(life.name)
        self._note(life, "removed", old=life.name, text=advice)

    def _note(self, life: Life, kind: Kind, **details: str) -> None:
        life.changes.append(Change(self.new.version, kind, life.name, **details))
