"""Running jobs on this machine or a cluster, with progress and time limits."""
