from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

NO_DATA = "the recordings in ../shared/data are absent"


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(NO_DATA)
    return folder


@pytest.fixture(scope="session")
def kinect_clip():
    """A TUM folder of 32 real frames at 320x240, with true poses."""
    return Path(__file__).resolve().parent / "data" / "tum_fr1_rpy"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skipping((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skipping((yield))


def _forbid_skipping(report):
    """A test that cannot run is a failure, unless only the recordings are missing."""
    if report.skipped and NO_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"an unexpected skip: {report.longrepr}"
    return report
