"""Reading, computing and writing at the same time, with each of them in order."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Computed = TypeVar("Computed")

_UNDER_WAY = 4  # items between reading and writing


def overlap(
    items: Iterable[Item],
    compute: Callable[[Item], Computed],
    write: Callable[[Item, Computed], None],
) -> int:
    """This thread takes the items, a second computes and a third writes. Returns their number."""

    def write_when_computed(item: Item, computing: Future[Computed]) -> None:
        write(item, computing.result())

    count = 0
    under_way: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as computer, ThreadPoolExecutor(1) as writer:
        for item in items:
            computing = computer.submit(compute, item)
            under_way.append(writer.submit(write_when_computed, item, computing))
            count += 1
            if len(under_way) == _UNDER_WAY:
                under_way.popleft().result()
        for writing in under_way:
            writing.result()
    return count
