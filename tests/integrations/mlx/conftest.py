"""The tests in `opt_in` need the host, and run only when named: see `make test-mlx`."""

collect_ignore = ["opt_in"]
