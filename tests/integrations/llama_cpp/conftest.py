"""The tests in `opt_in` need the host, and run only when named: see `make test-llama-cpp`."""

collect_ignore = ["opt_in"]
