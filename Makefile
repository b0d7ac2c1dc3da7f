# Each target installs what it needs on Debian 12. Elsewhere, give MLIR_DIR; see docs/installing.md.

PYTHON := .venv/bin/python
MACHINE := $(shell uname -m)
PYTEST := $(PYTHON) -m pytest -q -n auto
PACKAGES := -c 'import site; print(site.getsitepackages()[0])'
CXX_FILES = $(shell git ls-files '*.c' '*.cpp' '*.h')
# On RHEL and Ubuntu 22.04, `python3` is too old, and a later one has its version in its name.
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
BASE_PYTHON = $(or $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11, \
  $(shell $(name) $(IS_RECENT) 2>/dev/null && echo $(name)))),$(error Python 3.11 or later is needed))

# A build remembers the MLIR_DIR that it was given.
export MLIR_DIR ?= $(file <build/mlir-dir)

.PHONY: build demo test test-all fuzz lint format bench wheel packages clean

build: build/build.ninja
	ninja -C build -j $(shell nproc)
	@ln -sf ../../build/bin/stickle .venv/bin/stickle

demo: build
	$(PYTHON) examples/digits/demo.py

test: build .venv/requirements-alone.txt
	.venv/bin/lit -sv test/lit -Dbuild=build
	ctest --test-dir build --output-on-failure -j $(shell nproc)
	@sed -n '/: Skipped$$/,+1p' build/Testing/Temporary/LastTest.log
	$(PYTEST)

test-all: test build/dependents/installed
	@scripts/install-packages.sh apt-packages-slow.txt
	$(PYTHON) bench/make_zoo.py
	$(PYTHON) bench/make_architectures.py
	ninja -C build -j $(shell nproc) onnx-importer-fuzzer booster-fuzzer
	$(PYTEST) -m slow

MINUTES ?= 30
fuzz: build
	ninja -C build -j $(shell nproc) onnx-importer-fuzzer booster-fuzzer
	$(PYTEST) test/python/fuzzing/test_fuzzers.py -m '' -k 'not reader' --fuzz-minutes $(MINUTES)

bench: RACE = --precision 16bit --peers OpenVINO --seconds 0.75
bench: ONE_EXPORT_EACH = --models '*.torchscript' loop_rnn.dynamo
bench: build build/dependents/installed
	$(PYTHON) bench/make_zoo.py
	$(PYTHON) bench/make_architectures.py $(ONE_EXPORT_EACH)
	$(PYTHON) bench/run.py $(RACE) --aside fraud_mlp minilm_int8
	$(PYTHON) bench/run.py build/zoo/architectures $(RACE) $(ONE_EXPORT_EACH)
	$(PYTHON) bench/forests.py
	$(PYTHON) bench/make_decoders.py
	$(PYTHON) bench/decoders.py
	build/dependents/bin/python bench/dependents.py
	$(PYTHON) bench/costs.py
	$(PYTHON) bench/mlir_models.py
	$(PYTHON) bench/java_calls.py

OLDEST_GLIBC := 2.28
wheel: ABI = cp$(shell $(PYTHON) -c 'import sys; print(*sys.version_info[:2], sep="")')
wheel: build-glibc/installed | $(PYTHON)
	$(PYTHON) -m pip wheel . --no-deps --wheel-dir dist \
	  "--config-settings=cmake.define.STICKLE_OLD_GLIBC=$(CURDIR)/build-glibc" \
	  --config-settings=wheel.tags=$(ABI)-$(ABI)-manylinux_$(subst .,_,$(OLDEST_GLIBC))_$(MACHINE)

# conda-forge builds GCC's libraries against an old glibc, which Debian does not.
MAMBA = $(or $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name)))), \
  $(error `make wheel` needs micromamba, mamba or conda; see docs/installing.md))
build-glibc/installed: PLATFORM = linux-$(subst x86_64,64,$(MACHINE))
build-glibc/installed:
	rm -rf $(@D)
	$(MAMBA) create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels -c conda-forge \
	  sysroot_$(PLATFORM)=$(OLDEST_GLIBC) libgcc-devel_$(PLATFORM)=12 libstdcxx-devel_$(PLATFORM)=12
	touch $@

# clang-tidy reads generated headers and the precompiled one, so it needs the build.
lint: build
	clang-format-22 --dry-run --Werror $(CXX_FILES)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	ninja -C build tidy-own-code
	$(PYTHON) scripts/tidy.py

format: .venv/requirements-dev.txt
	clang-format-22 -i $(CXX_FILES)
	$(PYTHON) -m ruff format

clean:
	rm -rf build build-glibc build-pip dist .venv python/stickle/*.so

packages:
	@scripts/install-packages.sh apt-packages.txt

$(PYTHON): | packages
	$(BASE_PYTHON) -m venv .venv
	echo "$(CURDIR)/python" > "$$($(PYTHON) $(PACKAGES))/stickle.pth"

# The copy records which list was installed.
.venv/requirements-%.txt: requirements-%.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet $(if $(filter alone,$*),--no-deps) -r $<
	cp $< $@

# An environment that takes from .venv whatever it need not replace.
build/dependents/installed: requirements-dependents.txt .venv/requirements-models.txt
	$(PYTHON) -m venv build/dependents
	printf '%s\n' "$(CURDIR)/python" "$$($(PYTHON) $(PACKAGES))" > "$$($(@D)/bin/python $(PACKAGES))/outer.pth"
	$(@D)/bin/python -m pip install --quiet --no-warn-conflicts -r $<
	touch $@

# A compile spends its time inside LLVM, so our own code gains nothing from more than -O1.
build/build.ninja: | .venv/requirements-dev.txt
	cmake -S . -B build -G Ninja -DCMAKE_CXX_FLAGS=-O1 "-DPython_EXECUTABLE=$(CURDIR)/$(PYTHON)"
	@echo "$$MLIR_DIR" >build/mlir-dir
