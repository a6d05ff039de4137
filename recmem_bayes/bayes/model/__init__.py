"""A likelihood as a PyMC model of one person: its coordinates, its variables and its prior."""
