# `make demo` runs a first program, and `make test` every check. Both first install what is missing.

PREFIX ?= /usr/local
RUNS ?= 200
TOOLS := target/python-tools
NO_DOTNET := target/dotnet.missing
PYTHON_SOURCES := $(shell grep -rlsIE '^.!/usr/bin/env python' bench scripts) $(shell find bench scripts src -name '*.py')
# The tests of syntax are untidy on purpose.
BIDE_SOURCES := $(shell find std packages examples bench tests frontend/types -name '*.bide' -not -path '*/syntax/*')
# It runs twice, since it refuses two scripts of one name.
MYPY := $(TOOLS)/bin/mypy --strict --scripts-are-modules --cache-dir target/mypy
C_CHECK := clang-22 -std=gnu11 -O2 -Wall -Wextra -Werror -c -o /dev/null

.PHONY: build demo install dist browser model test test-all lint bench

build:
	scripts/install-tools build
	cargo build --release --locked

demo: build
	target/release/bide run examples/hello.bide

# Under sudo there may be no cargo, so a compiler that is built already is taken as it is.
install:
	@if command -v cargo >/dev/null || test ! -x target/release/bide; then $(MAKE) build; fi
	scripts/package install target/release/bide "$(DESTDIR)$(PREFIX)"

dist: build
	scripts/package dist target/release/bide target/dist

test: lint
	cargo test --locked --workspace --no-fail-fast -- $$(test ! -e $(NO_DOTNET) || echo --skip csharp::)
	target/debug/bide fmt --check $(BIDE_SOURCES)
	BIDE=target/debug/bide $(TOOLS)/bin/python -B -m pytest tests/editor
	BIDE=target/debug/bide BIDE_CACHE=$(CURDIR)/target/tmp/cache $(TOOLS)/bin/python -B -m pytest tests/peers
	@test ! -e $(NO_DOTNET) || cat $(NO_DOTNET)

# Every program in every mode and under both sanitizers, the concurrent ones many times over, fresh random programs and
# edits, and the models of the runtime.
test-all: export BIDE_FULL_MATRIX = 1
test-all: browser test model
	BIDE_SANITIZE_ALL=1 cargo test --locked --test programs -- '[address]'
	BIDE_SANITIZE_ALL=1 cargo test --locked --test programs -- '[thread]'
	BIDE_RUNS=$(RUNS) cargo test --locked --test programs -- tasks/ --skip quick --skip arm
	seed=$$(date +%s); BIDE_SEEDS=$$seed..$$((seed + 100)) cargo test --locked --test agreement --test cleanup_model
	seed=$$(date +%s); BIDE_SEEDS=$$seed..$$((seed + 3)) cargo test --locked --test compiler -- rebuilds::
	seed=$$(date +%s); BIDE_SEEDS=$$seed..$$((seed + 20)) cargo test --locked --test compiler -- debugging::gdb_agrees

# PEERS may name a folder that bench/peers/build has already written.
bench: build
	bench/run target/release/bide "$(PEERS)"

browser:
	scripts/install-tools browser

model:
	scripts/install-tools test $(TOOLS)
	runtime-c/model/check

lint:
	scripts/install-tools test $(TOOLS)
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	for target in x86_64-linux-gnu aarch64-linux-gnu; do \
	    headers=$$(dirname "$$(clang-22 --target=$$target -print-file-name=libbacktrace.a)")/include; \
	    for flags in "" "-DBIDE_CHECK_LEAKS -DBIDE_TESTING" -DBIDE_LIBRARY; do \
	        $(C_CHECK) --target=$$target -iquote "$$headers" $$flags runtime-c/runtime.c || exit; \
	    done; \
	    $(C_CHECK) --target=$$target -Iruntime-c src/bind/python.c || exit; \
	done
	$(TOOLS)/bin/ruff check --no-cache $(PYTHON_SOURCES) tests/editor tests/peers
	$(TOOLS)/bin/ruff format --no-cache --check $(PYTHON_SOURCES) tests/editor tests/peers
	$(MYPY) $(filter-out bench/services/%,$(PYTHON_SOURCES))
	$(MYPY) $(filter bench/services/%,$(PYTHON_SOURCES))
