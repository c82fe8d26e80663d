"""The model factories, one subpackage per family."""
