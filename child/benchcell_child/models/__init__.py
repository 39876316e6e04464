"""The built-in models. `contract.model_catalogue` lists them, with their shape keys."""
