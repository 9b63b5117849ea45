"""Round off the staircases of holes' outlines, along the colour's edge where there is one.

Pixels are only ever taken away, and every cell keeps some: no depth is invented, and nothing thin
is lost.
"""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import NAN, locate, locate_row
from dsr_ros.compute.lanes import (
    Plane,
    anywhere,
    known,
    load,
    load_cells,
    minimum,
    splat,
    store,
    where,
)
from dsr_ros.pipeline.color import Channels, color_distance
from dsr_ros.pipeline.features import spline

STRAIGHT, CORNER = 0.5, 0.26  # the share of holes around a pixel, from which it joins them
TEXTURE = 600.0  # squared levels: smaller differences of colour say little
SURE = 3.0  # the most that colour multiplies a hole's share by


@kernel
def trim(
    y: int,
    x: int,
    inverse: Plane,
    fine: Channels,
    cells: Channels,
    scale: int,
    shape: tuple[int, int],
    out: Plane,
) -> None:
    row, v = locate_row(y, scale)
    first, offset, u = locate(x, scale)
    height, width = shape
    step = 1 if v > 0 else -1
    left = known(load_cells(inverse, row, first - 1, offset))
    right = known(load_cells(inverse, row, first + 1, offset))
    backed = ((u > 0) & left) | ((u < 0) & right)  # by readings on the cell's other side
    backed = backed & known(load_cells(inverse, row - step, first, offset))
    backed = backed & known(load_cells(inverse, row, first, offset))
    total = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            total += load_cells(inverse, row + dy, first + dx, offset)
    if not anywhere(backed & ~known(total)):
        return
    to_own = color_distance(fine, y, x, cells, row, first, offset) + TEXTURE
    share = sides = splat(0)
    for dy in range(-1, 2):
        if 0 <= row + dy < height:
            for dx in range(-1, 2):
                column = first + offset + dx
                hole = ~known(load_cells(inverse, row + dy, first + dx, offset))
                hole = hole & (column >= 0) & (column < width)
                if anywhere(hole & backed):
                    to_hole = color_distance(fine, y, x, cells, row + dy, first + dx, offset)
                    likeness = minimum(to_own / (to_hole + TEXTURE), SURE)
                    share += where(hole, spline(splat(v), dy) * spline(u, dx) * likeness, 0)
                    sides += where(hole, 1 - abs(dx * dy), 0)
    cut = backed & (share > where(sides > 1, CORNER, STRAIGHT))
    if anywhere(cut):
        store(out, y, x, where(cut, NAN, load(out, y, x)))
