"""Drawing from priors and posteriors, and integrating them."""

import recmem_bayes.bayes.compile  # noqa: F401 PyTensor must learn of its folder before PyMC loads it
