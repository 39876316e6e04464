"""Finds, copies and saves the tensors inside nested inputs and outputs."""
