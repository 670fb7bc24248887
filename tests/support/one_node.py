"""Makes a daemon a cluster's only node, for `pytest --cluster`. As a program, it is `epicd` with the real model."""

import os
from dataclasses import replace

from epicd.config.documents.cluster import ClusterConfig
from epicd.config.snapshot import load
from epicd.daemon.main import main
from epicd.policy import policy_tests


def join_cluster():
    """Adds the `cluster` key after each load, because tests write, break and delete their own Runtime documents."""

    def load_with_cluster(*arguments, **options):
        snapshot = load(*arguments, **options)
        return replace(snapshot, runtime=snapshot.runtime.model_copy(update={"cluster": cluster}))

    if settings := os.environ.get("EPICD_TEST_CLUSTER"):
        cluster = ClusterConfig.model_validate_json(settings)
        policy_tests.load = load_with_cluster


if __name__ == "__main__":
    join_cluster()
    main()
