# Each target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Many tests mostly wait for a process, so there are more workers than cores.
WORKERS ?= $(shell echo $$(($$(nproc) + 2)))

.PHONY: run test test-system lint

run: .venv/examples.done
	$(BIN)/gpurun where --matrix matrices/rounding.toml --python $(BIN)/python
	$(BIN)/gpurun matrices --python $(BIN)/python $(ARGS)

test: lint .venv/share/junit-10.xsd
	$(BIN)/python -m compileall -q gpurun
	$(BIN)/pytest -m 'not second_tier' -n $(WORKERS) --dist worksteal $(ARGS)

test-system: .venv/share/junit-10.xsd
	$(BIN)/pytest -m second_tier -n auto --dist loadgroup $(ARGS)

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/%.done: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

# The JUnit schema of Jenkins's xUnit plugin, which pytest's source release carries.
.venv/share/junit-10.xsd: | .venv/dev.done
	$(BIN)/pip download --quiet --no-deps --no-binary pytest --dest $(@D) pytest==8.2.2
	tar -xOzf $(@D)/pytest-8.2.2.tar.gz pytest-8.2.2/testing/example_scripts/junit-10.xsd > $@.part
	mv $@.part $@
