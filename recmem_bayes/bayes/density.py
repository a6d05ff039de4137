from recmem_bayes.bayes.compile.density import density as density
