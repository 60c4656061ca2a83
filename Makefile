# make install [PREFIX=DIR]   the commands, the C and Fortran library and its headers
# make test                   linters and every test; test-full adds each mode's whole suite
# make suite SUITE=NAME       one script of ci/suites
# make dist                   a tarball that works wherever it is unpacked
# make compare [COMPARE=ARGS] measures Headway beside Open MPI, UCX, MPICH and Intel MPI
# make docs                   rewrites the generated parts of docs/

PREFIX ?= /usr/local
# The cargo profile of what is installed: release or dev.
PROFILE ?= release
CARGO_TARGET_DIR ?= target
# Cargo features, such as `--features headway/verbs`.
FEATURES ?=

# Recipes take paths from the environment, so that a path may hold any character.
export PREFIX DESTDIR PROFILE CARGO_TARGET_DIR FEATURES

.PHONY: features build install test test-full suite dist compare docs clean

build:
	cargo build --locked --profile $(PROFILE) -p headway -p headway-abi -p headway-abi-table $(FEATURES)

features:
	@echo $(FEATURES)

install: build
	ci/install "$$DESTDIR$$PREFIX"

test:
	ci/test quick

test-full:
	ci/test full

suite:
	ci/test $(or $(DEPTH),quick) $(or $(SUITE),$(error name a script of ci/suites: make suite SUITE=NAME))

dist: build
	ci/dist

compare: build
	bench/yardstick/peers
	ci/install "$$CARGO_TARGET_DIR/compare/headway"
	bench/yardstick/compare --prefix "$$CARGO_TARGET_DIR/compare/headway" --out "$$CARGO_TARGET_DIR/compare" $(COMPARE)

docs:
	ci/docs

clean:
	cargo clean
