from .enumeration import exact_posterior as exact_posterior
from .factory import normal_mixture as normal_mixture
from .labels import relabel as relabel
from .partitions import cluster as cluster
from .predictive import density as density
from .predictive import membership as membership
