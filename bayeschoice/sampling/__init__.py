"""The samplers, their checks, the evidence and the joint mode. Imports no family."""
