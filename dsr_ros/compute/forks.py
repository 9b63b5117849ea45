"""Locks that a fork waits for, so that the child finds no frame and no compilation half done."""

import os
import threading
from contextlib import AbstractContextManager, ExitStack
from weakref import WeakKeyDictionary

from numba.core.compiler_lock import global_compiler_lock

_locks: WeakKeyDictionary = WeakKeyDictionary()  # by their owners
_registry = threading.RLock()
_held = ExitStack()


def fork_safe_lock(owner: object) -> AbstractContextManager:
    with _registry:
        return _locks.setdefault(owner, threading.RLock())


def _hold_all() -> None:
    _held.enter_context(_registry)
    for lock in (*_locks.values(), global_compiler_lock):  # in the order in which frames take them
        _held.enter_context(lock)


os.register_at_fork(before=_hold_all, after_in_parent=_held.close, after_in_child=_held.close)
