from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

PACKAGE = ElementTree.parse("package.xml")
SHARE = "share/dsr_ros"


def files(pattern):
    return sorted(str(path) for path in Path().glob(pattern) if path.is_file())


setup(
    name="dsr_ros",
    version=PACKAGE.findtext("version"),
    description=PACKAGE.findtext("description"),
    maintainer=PACKAGE.findtext("maintainer"),
    maintainer_email=PACKAGE.find("maintainer").get("email"),
    license=PACKAGE.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["dsr_ros*"]),
    package_data={
        "": ["py.typed", "*.cuh", "*.html", "presets/*.yaml", "recipes/*.yaml", "shipped/*/*"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/dsr_ros"]),
        (SHARE, ["package.xml"]),
        (f"{SHARE}/launch", files("launch/*.py")),
        (f"{SHARE}/config", files("config/*")),
        (f"{SHARE}/config/cameras", files("config/cameras/*")),
        ("lib/dsr_ros", files("libexec/*")),
    ],
    entry_points={"console_scripts": ["dsr = dsr_ros.cli.main:main"]},
    install_requires=[
        "jinja2",
        "numba>=0.60",
        "numpy>=1.26",
        "onnxruntime>=1.18",
        "opencv-contrib-python-headless>=4.10",
        "pillow>=10.3",
        "pyyaml",
        "rosbags>=0.11",
        "safetensors",
        "scikit-image>=0.22",
        "scipy>=1.11",
        "tqdm",
    ],
    extras_require={
        "cuda12": ["cupy-cuda12x[ctk]>=13", "onnx", "tensorrt-cu12>=10.3"],
        "cuda13": ["cupy-cuda13x[ctk]>=13.6", "onnx", "tensorrt-cu13>=10.13"],
        "train": ["torch>=2.6,<2.15", "onnx", "tensorboard"],
        "test": ["build", "hypothesis", "pytest>=8", "setuptools>=70.1"],
    },
    zip_safe=False,
)
