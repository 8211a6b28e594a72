"""`make bench [ONLY="rank formats"]`: runs bench/jobs/*.py and prints one table in Markdown."""

import os

# Peers get current BLAS kernels, whatever the environment has pinned. This must precede NumPy's import.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

from bench.table import main  # noqa: E402

main()
