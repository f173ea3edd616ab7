"""A drop box takes uploads, but shows its files only to those who may view it. After leynos/mxd's design.

BUG: "guessed-name" hides the listing but serves a download, and "stale-privileges" answers with the
privileges that the user had at the time of the request.
"""

from dataclasses import dataclass, replace

import smtmc

USERS = range(smtmc.parameter("USERS", 2))
FILES = range(smtmc.parameter("FILES", 1))
BUG = smtmc.parameter("BUG", "none", ["none", "guessed-name", "stale-privileges"])
UPLOAD, VIEW_DROP_BOXES = 1, 30


@dataclass(frozen=True)
class Query:
    """A request for `file`, or for the listing if `file` is None."""

    file: int | None
    privileges: frozenset[int]


@dataclass(frozen=True)
class User:
    privileges: frozenset[int] = frozenset()
    query: Query | None = None
    # The files that the user has been shown.
    seen: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Folder:
    users: tuple[User, ...] = (User(),) * len(USERS)
    files: frozenset[int] = frozenset()
    is_drop_box: bool = False

    def replace_user(self, number: int, user: User) -> Folder:
        return replace(self, users=smtmc.updated(self.users, number, user))


machine = smtmc.Machine(Folder(is_drop_box=False), Folder(is_drop_box=True))


@machine.action(number=USERS, bit=[UPLOAD, VIEW_DROP_BOXES])
def toggle_privilege(folder: Folder, number: int, bit: int) -> Folder:
    user = folder.users[number]
    return folder.replace_user(number, replace(user, privileges=user.privileges ^ {bit}))


@machine.action(number=USERS, file=FILES)
def upload(folder: Folder, number: int, file: int) -> Folder | None:
    return replace(folder, files=folder.files | {file}) if UPLOAD in folder.users[number].privileges else None


@machine.action(number=USERS, file=[None, *FILES])
def ask(folder: Folder, number: int, file: int | None) -> Folder | None:
    user = folder.users[number]
    return (
        None if user.query else folder.replace_user(number, replace(user, query=Query(file, user.privileges)))
    )


@machine.action(number=USERS)
def answer(folder: Folder, number: int) -> Folder | None:
    user = folder.users[number]
    if user.query is None:
        return None
    privileges = user.query.privileges if BUG == "stale-privileges" else user.privileges
    is_hidden = folder.is_drop_box and VIEW_DROP_BOXES not in privileges
    if user.query.file is None:
        visible_files = frozenset() if is_hidden else folder.files
    else:
        visible_files = (
            frozenset() if is_hidden and BUG != "guessed-name" else folder.files & {user.query.file}
        )
    return folder.replace_user(number, replace(user, query=None, seen=user.seen | visible_files))


@machine.step_property
def contents_stay_hidden(before: Folder, after: Folder) -> bool:
    return not before.is_drop_box or all(
        old.seen == new.seen or VIEW_DROP_BOXES in old.privileges
        for old, new in zip(before.users, after.users, strict=True)
    )


@machine.reachable
def viewer_sees_a_drop(folder: Folder) -> bool:
    return folder.is_drop_box and any(user.seen for user in folder.users)
