"""One file per way of turning an episode's vectors into a loss."""
