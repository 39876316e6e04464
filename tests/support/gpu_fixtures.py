"""Loads the simulated GPU into the test's own process."""

import importlib.util

from project import ROOT

spec = importlib.util.spec_from_file_location("sim", ROOT / "tests/models/simulated_gpu.py")
sim = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sim)
