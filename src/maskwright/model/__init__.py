"""What is the same for every kind of model: requests, outputs, and the calls that users make."""
