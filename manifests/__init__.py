"""The manifests that ship with benchcell, installed as `benchcell.shipped`."""
