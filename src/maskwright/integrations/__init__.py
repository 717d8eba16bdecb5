"""Ways into Maskwright from other inference libraries."""
