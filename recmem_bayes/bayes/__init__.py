"""The PyMC side: the Jeffreys prior, posteriors and evidence."""
