"""Networks from inputs to vectors."""
