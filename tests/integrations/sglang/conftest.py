"""The tests in `opt_in` need SGLang, and run only when they are named: see `make test-sglang`."""

collect_ignore = ["opt_in"]
