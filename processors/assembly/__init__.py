"""From a run's steps to its events. Pure: the result depends only on the set of steps."""
