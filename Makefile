PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust configs -type f)

.PHONY: install petitradtrans demo test examples lint docs wheel benchmark

install: $(VENV)/built

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "maturin>=1.17,<2"
	touch $@

$(VENV)/built: $(VENV)/installed $(RUST_SOURCES)
	env -u CONDA_PREFIX VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --locked --quiet
	touch $@

# Installs the requirements of one extra of pyproject.toml.
$(VENV)/extra-%: $(VENV)/installed
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["$*"], sep="\n")' > $@.txt
	$(BIN)/python -m pip install --quiet --requirement $@.txt
	touch $@

petitradtrans: install $(VENV)/extra-petitradtrans

# Outputs are never replaced, so each further run takes the next free name.
demo: install
	@output=demo-output; count=1; while [ -e $$output ]; do count=$$((count + 1)); output=demo-output-$$count; done; \
	$(BIN)/tierra demo --output $$output

test: install $(VENV)/extra-test
	cargo test --release --locked --quiet --package tierra-core
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --ignore tests/test_docs.py

examples: install $(VENV)/extra-test
	$(BIN)/python -m pytest tests/test_docs.py

lint: install $(VENV)/extra-test $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml tierra._core
	cargo fmt --all --check
	PYO3_PYTHON=$(BIN)/python cargo clippy --workspace --all-targets --locked --quiet -- -D warnings

docs: $(VENV)/extra-docs
	$(BIN)/mkdocs build --strict

wheel: $(VENV)/installed
	$(BIN)/maturin build --release --locked --quiet --interpreter $(BIN)/python --out dist
	$(BIN)/maturin sdist --out dist

benchmark: install $(VENV)/extra-benchmark
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.coverage
	$(BIN)/python -m benchmarks.population
	$(BIN)/python -m benchmarks.planets
	$(BIN)/python -m benchmarks.findings
	$(BIN)/python -m benchmarks.own_priors
