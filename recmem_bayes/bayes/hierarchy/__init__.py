"""Populations of people and of items, and the effects of traits and covariates on them."""
