"""The direction of imports, and the page that describes the tree."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [  # lowest first; a part imports only from its own layer and those before it
    {"errors", "limits", "files", "netpbm", "overlap", "pictures"},
    {"compute"},
    {"geometry"},
    {"models"},
    {"pipeline"},
    {"result", "stream", "warmup", "upsampler"},
    {"settings"},
    {"messages"},
    {"calibration"},
    {"bags", "stills"},
    {"node"},
    {"datasets"},
    {"simulation"},
    {"training", "evaluation", "demo"},
    {"cli", "__main__"},
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "dsr_ros").rglob("*.py")
}


def imported(statements):
    for node in statements:
        if isinstance(node, ast.ImportFrom) and node.module in FILES:
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in FILES else node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)


def part(module):
    return "upsampler" if module == "dsr_ros" else module.split(".")[1]


def test_imports_point_down_the_layers():
    upward = [
        (module, other)
        for module, path in FILES.items()
        for other in imported(ast.walk(ast.parse(path.read_text())))
        if RANK[part(other)] > RANK[part(module)]
    ]
    assert upward == []


def test_no_imports_form_a_cycle():
    graph = {name: set(imported(ast.parse(path.read_text()).body)) for name, path in FILES.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)


def test_the_architecture_page_names_every_module_under_its_package():
    sections = re.split(r"^### ", (ROOT / "docs/architecture.md").read_text(), flags=re.MULTILINE)
    texts = {section.split("`")[1].strip("/"): section for section in sections[1:]}
    missing = [
        module
        for module, path in FILES.items()
        if path.stem != "__init__"
        and f"`{path.stem}`" not in texts["dsr_ros" if module.count(".") == 1 else part(module)]
    ]
    assert missing == []
