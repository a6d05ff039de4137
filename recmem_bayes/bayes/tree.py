from recmem_bayes.bayes.results.datatree import likelihood_of as likelihood_of
from recmem_bayes.bayes.results.datatree import values_of as values_of
