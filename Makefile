# Each target sets up what it needs in $(VENV), which is made with $(PYTHON).
PYTHON ?= python3
VENV ?= .venv
CLANG ?= clang++

BIN := $(VENV)/bin
KERNEL := $(shell find kernel -name '*.cpp' -o -name '*.hpp')
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS

.PHONY: demo test lint format sanitize test-clang test-gpu test-aarch64 test-install test-vllm test-sglang test-llama-cpp test-mlx clean

demo: $(VENV)/.built
	@$(BIN)/maskwright generate --model HuggingFaceTB/SmolLM2-135M-Instruct \
		--json-schema examples/car.json "The most iconic car of the 90s"

test: $(VENV)/.built $(VENV)/.dev
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(KERNEL)
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-cache --no-logo

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(KERNEL)

# Builds the kernel into build/$@, and runs its tests on that build. -S keeps the editable install,
# and so the usual kernel, off the path.
BUILD_APART = rm -rf build/$@ && $(BIN)/pip install --quiet --no-deps --target build/$@ .
TEST_APART = PYTHONPATH="build/$@:$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')" \
	$(BIN)/python -S -m pytest --capture=sys tests/kernel $(ARGS)

# Needs GCC on Linux. Python frees little at exit, so leaks are not looked for.
sanitize: $(VENV)/.dev
	export CXXFLAGS="$(SANITIZE) -O1 -g1" && $(BUILD_APART) \
		--config-settings cmake.build-type=Debug --config-settings install.strip=false
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 $(TEST_APART)

# The compiler and the standard library that macOS has. glibc ends a thread with GCC's unwinder,
# which crashes beside LLVM's, so GCC's is loaded first.
test-clang: $(VENV)/.dev
	export CXX=$(CLANG) CXXFLAGS=-stdlib=libc++ && $(BUILD_APART)
	LD_PRELOAD=libgcc_s.so.1 $(TEST_APART)

test-aarch64: $(VENV)/.built
	.ci/aarch64 $(BIN)/python

test-gpu:
	.ci/gpu $(PYTHON) $(ARGS)

test-install:
	.ci/installs $(PYTHON) $(ARGS)

test-vllm:
	.ci/vllm $(PYTHON) $(ARGS)

test-sglang:
	.ci/sglang $(PYTHON) $(ARGS)

test-llama-cpp:
	.ci/llama-cpp $(PYTHON) $(ARGS)

test-mlx:
	.ci/mlx $(PYTHON) $(ARGS)

clean:
	rm -rf $(VENV) build dist

$(VENV)/.demo: requirements/demo.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade 'pip>=23.1'
	$(BIN)/pip install --quiet -r requirements/demo.txt
	touch $@

$(VENV)/.dev: requirements/dev.txt $(VENV)/.demo
	$(BIN)/pip install --quiet -r requirements/dev.txt
	touch $@

$(VENV)/.built: pyproject.toml CMakeLists.txt $(KERNEL) $(VENV)/.demo
	$(BIN)/pip install --quiet --editable .
	touch $@
