PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11, \
	$(shell $(name) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $(name))))
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet --constraint constraints.txt
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo)
EVERYTHING := @modelcontextprotocol/server-everything@2026.8.31
FILESYSTEM := @modelcontextprotocol/server-filesystem@2026.8.31
OIDC_PROVIDER := oidc-provider@9.16.1
ADAPTIVE_CARDS := adaptivecards@3.0.6
SMALL_MODEL := hf:HuggingFaceTB/SmolLM2-135M-Instruct

PYTEST := $(BIN)/pytest --numprocesses=3 --dist=loadfile --no-loadscope-reorder --quiet
# These have targets of their own, so that `make test` takes under ten minutes on two cores. .ci/run runs them all.
MODEL_TESTS := $(addprefix tests/,planner tables knowledge memory skills research models \
	cli/test_real_model.py cloud/test_real_ollama.py docs/test_walks.py)
INTEGRATION_TESTS := $(addprefix tests/,tools commands packs console oidc oauth notifications observability \
	adapters importing a2a)
ONE_NODE_TESTS := $(addprefix tests/,daemon playbooks jobs gateway delegation)

.PHONY: demo setup test-setup test test-integrations test-model test-cluster test-one-node lint soak bench generate cluster-programs

demo: setup
	$(BIN)/epicctl demo $(if $(shell test -t 0 && echo terminal),,--yes)

setup: $(VENV)/installed

# Tests that need git, npm, root or another program that .ci/run installs are skipped without it.
test: lint test-setup
	$(PYTEST) $(addprefix --ignore=,$(MODEL_TESTS) $(INTEGRATION_TESTS) tests/cluster tests/default_model)

test-setup: setup $(VENV)/node
	$(BIN)/epicctl models pull $(SMALL_MODEL) >/dev/null
	$(BIN)/python -m compileall -q runtime tests/support

# The host's programs, a browser, and other products' APIs.
test-integrations: test-setup
	$(PYTEST) $(INTEGRATION_TESTS)

# Planning and search with the small model. Then the default model, a download of 3.4 GB, unless it cannot be had.
test-model: test-setup $(VENV)/sqlite
	$(PYTEST) $(MODEL_TESTS)
	$(BIN)/pytest --quiet tests/default_model

# Real PostgreSQL and Temporal on loopback, and up to three daemons on them.
test-cluster: setup cluster-programs
	EPICD_TEST_EVERYTHING=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile --quiet tests/store tests/cluster

# The daemon's own tests again, with each daemon as a cluster's only node.
test-one-node: test-setup cluster-programs
	$(PYTEST) --cluster $(ONE_NODE_TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check --quiet .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

soak: setup cluster-programs
	EPICD_CRASH_ROUNDS=1000 $(BIN)/pytest --quiet --capture=no tests/resilience/test_crashes.py
	EPICD_CLUSTER_ROUNDS=10 $(BIN)/pytest --quiet --capture=no tests/cluster/test_under_load.py

# The public data sets are not part of this repository; docs/reference/performance.md says what these folders hold.
EVALS ?= ../shared/evals
DATA ?= ../shared/data
CASES ?= 40
bench: export EPICD_MODEL = $(SMALL_MODEL)
bench: setup cluster-programs $(VENV)/fastmcp
	$(BIN)/epicctl models pull $(SMALL_MODEL) >/dev/null
	$(BIN)/python -m bench.gate --evals $(EVALS)
	$(BIN)/python -m bench.redaction
	$(BIN)/python -m bench.pseudonyms
	$(BIN)/python -m bench.load
	$(BIN)/python -m bench.interference
	$(BIN)/python -m bench.logs
	$(BIN)/python -m bench.playbooks
	$(BIN)/python -m bench.search --evals $(EVALS) --data $(DATA)
	$(BIN)/python -m bench.adapters
	$(BIN)/python -m bench.knowledge --data $(DATA)
	$(BIN)/python -m bench.skills
	$(BIN)/python -m bench.research
	$(BIN)/python -m bench.sandbox
	$(BIN)/python -m bench.console
	$(BIN)/python -m bench.audit_search
	$(BIN)/python -m bench.cluster
	$(BIN)/python -m bench.calls --evals $(EVALS) --most $(CASES)
	$(BIN)/python -m bench.planning_speed --evals $(EVALS)
	$(BIN)/python -m bench.tables
	$(if $(RUNBOOKS),$(BIN)/python -m bench.runbooks $(RUNBOOKS))

# Rewrites schemas/ and the reference pages in docs/. A test fails when they are out of date.
generate: setup
	$(BIN)/python -m tests.support.generated

cluster-programs: | $(VENV)/pyvenv.cfg
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || { \
		$(AS_ROOT) apt-get update --quiet && \
		$(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends postgresql; }
	@for pair in pgbouncer:pgbouncer ip:iproute2 nft:nftables; do \
		PATH="$$PATH:/usr/sbin" command -v $${pair%:*} >/dev/null || { $(AS_ROOT) apt-get update --quiet && \
			$(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends $${pair#*:}; \
		} || exit 1; done
	@command -v temporal >/dev/null || test -x $(BIN)/temporal || { \
		command -v micromamba >/dev/null || \
			{ echo "Put Temporal's CLI on PATH, or micromamba, which gets it from conda-forge." >&2; exit 1; }; \
		micromamba create --quiet --yes --prefix $(CURDIR)/$(VENV)/temporal --channel conda-forge temporalio-cli && \
		ln -sf ../temporal/bin/temporal $(BIN)/temporal; }

$(VENV)/pyvenv.cfg:
	@test -n "$(PYTHON)" || { echo "epicd needs Python 3.11 or later, and none is on PATH." >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ echo "epicd needs Python's venv module. On Debian or Ubuntu: apt install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

# Leaving out llama.cpp's tools and vision support cuts the build to a third.
$(VENV)/installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@$(BIN)/python -c 'import llama_cpp' 2>/dev/null || { \
		command -v $(firstword $(CXX)) >/dev/null || command -v c++ >/dev/null || \
			{ echo "epicd needs a C++ compiler, to build llama.cpp. On Debian or Ubuntu: apt install g++" >&2; exit 1; }; \
		echo "Compiling llama.cpp. This takes about 5 minutes of CPU time, once: pip keeps the result."; }
	@echo 'set(LLAMA_BUILD_COMMON OFF)' > $(VENV)/short-build.cmake
	@CMAKE_ARGS="-DLLAVA_BUILD=OFF '-DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/$(VENV)/short-build.cmake' $$CMAKE_ARGS" \
		$(PIP) llama-cpp-python
	@echo "Installing epicd into $(VENV)."
	@$(PIP) --editable '.[dev]'
	@touch $@

$(VENV)/node: | $(VENV)/pyvenv.cfg
	@if command -v npm >/dev/null; then npm install --silent --no-audit --no-fund --prefix $@ \
		$(EVERYTHING) $(FILESYSTEM) $(OIDC_PROVIDER) $(ADAPTIVE_CARDS); fi

# It is written for an older MCP SDK than epicd's, so it has an environment of its own.
$(VENV)/sqlite: | $(VENV)/pyvenv.cfg
	$(PYTHON) -m venv $@
	$@/bin/python -m pip --disable-pip-version-check install --quiet mcp-server-sqlite==2025.4.25 'mcp<2'
	ln -sf ../sqlite/bin/mcp-server-sqlite $(BIN)/

# Only the benchmark of the gateway uses it.
$(VENV)/fastmcp: | $(VENV)/pyvenv.cfg
	$(PYTHON) -m venv $@
	$@/bin/python -m pip --disable-pip-version-check install --quiet fastmcp==4.2.12
