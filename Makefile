# make install [PREFIX=DIR]   the commands, the C and Fortran library and its headers
# make test                   linters and tests, on a dev build
# make test-full              the same on a release build, in every mode, with the slow tests
# make suite SUITE=NAME       one script of ci/suites; ONLY=REGEX runs just the checks whose names match
# make soak [INSTALLED=DIR]   half an hour of random traffic, and 2,000 short jobs; on a fresh build or on that install
# make scale                  what a rank costs in jobs of up to 100,000, against budgets
# make dist                   a tarball that works wherever it is unpacked, and a wheel for pip
# make compare [COMPARE=ARGS] measures Headway beside Open MPI, UCX, MPICH and Intel MPI
# make docs                   rewrites the generated parts of docs/

PREFIX ?= /usr/local
# The cargo profile of what is installed: release or dev.
PROFILE ?= release
CARGO_TARGET_DIR ?= target

# Recipes take paths from the environment, so that a path may hold any character.
export PREFIX DESTDIR PROFILE CARGO_TARGET_DIR
# As typed: make would expand the `$` of a regular expression.
override ONLY := $(value ONLY)
export ONLY

.PHONY: build install test test-full suite soak scale dist compare docs clean

build:
	cargo build --locked --profile $(PROFILE) -p headway -p headway-abi -p headway-abi-table -p headway-loader

install: build
	ci/install "$$DESTDIR$$PREFIX"

test: PROFILE = dev
test:
	ci/test quick

test-full:
	ci/test full

suite:
	ci/test $(or $(DEPTH),quick) $(or $(SUITE),$(error name a script of ci/suites: make suite SUITE=NAME))

soak:
	SOAK_SECONDS=$${SOAK_SECONDS:-1800} SOAK_JOBS=$${SOAK_JOBS:-2000} ci/test full soak

scale:
	ci/test full scale

dist: build
	ci/dist "$$CARGO_TARGET_DIR/dist"

compare: build
	bench/yardstick/peers
	ci/install "$$CARGO_TARGET_DIR/compare/headway"
	bench/yardstick/compare --prefix "$$CARGO_TARGET_DIR/compare/headway" --out "$$CARGO_TARGET_DIR/compare" $(COMPARE)

docs:
	ci/docs

clean:
	cargo clean
