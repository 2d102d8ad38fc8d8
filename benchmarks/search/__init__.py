"""The product's search and verdict on simulated trials whose truth is known."""
