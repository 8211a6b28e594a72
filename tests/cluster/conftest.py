import os

import pytest


@pytest.fixture(autouse=True)
def needs_root():
    if os.geteuid() != 0:
        pytest.skip("making network namespaces and starting Slurm need root")
