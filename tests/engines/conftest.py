"""Real engines, all on loopback. `make test-engines` runs these."""

import os
import sys

os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    AWS_EC2_METADATA_DISABLED="true",
    MLFLOW_DISABLE_TELEMETRY="true",
    DO_NOT_TRACK="1",
    GLOO_SOCKET_IFNAME="lo",
    SPARK_LOCAL_IP="127.0.0.1",
    SPARK_LOCAL_HOSTNAME="localhost",
    PYSPARK_PYTHON=sys.executable,
    PATH=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
)


def pytest_collection_modifyitems(items):
    """JAX's tests run last, since a data loader that forks beside JAX's threads may deadlock."""
    items.sort(key=lambda item: item.path.name == "test_jax.py")
