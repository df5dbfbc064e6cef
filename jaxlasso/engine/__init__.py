"""From checked input to certified solutions, for a batch of weighted problems over one design."""
