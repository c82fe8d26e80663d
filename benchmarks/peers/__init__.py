"""The workloads as a user would write them in PyMC, Stan, JAGS and bayesm."""
