"""FactoryResult-in models. The catalogue lists them, with their shape keys and defaults."""
