"""Model families, and the `Model` that predicts with any of them."""
