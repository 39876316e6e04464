"""Narrows a fault of torch.compile's down to a stage and a few operators, and tries remedies."""
