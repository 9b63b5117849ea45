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
    # scripts/test runs on each lower bound. Numba and rosbags are capped at what has been tested,
    # since we use private parts of both.
    install_requires=[
        "backports.zstd>=1.2; python_version < '3.14'",
        "coverage>=7.6.1",  # Numba fails to import beside an older one, and apt's colcon brings one
        "jinja2>=3.0.3",
        "lz4>=4.3.2",
        "numba>=0.61,<0.69",
        "numpy>=1.26",
        "onnxruntime>=1.18",
        "opencv-contrib-python-headless>=4.11.0.86",
        "pillow>=10.3",
        "pyyaml>=5.4.1",
        "rosbags==0.11.11",
        "safetensors>=0.4",
        "scikit-image>=0.22",
        "scipy>=1.11.4",
        "tqdm>=4.57",
    ],
    extras_require={
        "cuda12": ["cupy-cuda12x[ctk]>=14", "onnx", "tensorrt-cu12>=10.3"],
        "cuda13": ["cupy-cuda13x[ctk]>=14", "onnx", "tensorrt-cu13>=10.13"],
        # JetPack 6 has CUDA and TensorRT, and its Python packages are built for NumPy 1.
        "jetson": ["cupy-cuda12x>=13,<14", "numpy<2", "onnx"],
        "train": ["torch>=2.6,<2.15", "onnx", "tensorboard"],
        "test": ["build", "hypothesis", "pytest>=8", "setuptools>=70.1"],
    },
    zip_safe=False,
)
