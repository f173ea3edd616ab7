"""The native search with its states partitioned by hash: on disk, with checkpoints, or on a cluster."""
