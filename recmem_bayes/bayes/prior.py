from recmem_bayes.bayes.sampling.prior import sample_prior as sample_prior
