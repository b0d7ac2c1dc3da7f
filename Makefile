# Each target installs what it needs on Debian 12.

PYTHON := .venv/bin/python
PYTEST := $(PYTHON) -m pytest -q -n auto
PACKAGES := -c 'import site; print(site.getsitepackages()[0])'
CXX_FILES = $(shell git ls-files '*.c' '*.cpp' '*.h')

.PHONY: build demo test test-all fuzz lint format bench wheel packages clean

build: build/build.ninja
	ninja -C build -j $(shell nproc)
	@ln -sf ../../build/bin/stickle .venv/bin/stickle

demo: build
	$(PYTHON) examples/digits/demo.py

test: build .venv/requirements-alone.txt
	/usr/lib/llvm-22/bin/lit -sv test/lit -Dbuild=build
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

# The tag has pip refuse the wheel where glibc is older than this machine's.
wheel: ABI = cp$(shell $(PYTHON) -c 'import sys; print(*sys.version_info[:2], sep="")')
wheel: GLIBC = $(subst .,_,$(lastword $(shell getconf GNU_LIBC_VERSION)))
wheel: | $(PYTHON)
	$(PYTHON) -m pip wheel . --no-deps --wheel-dir dist \
	  --config-settings=wheel.tags=$(ABI)-$(ABI)-manylinux_$(GLIBC)_$(shell uname -m)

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
	rm -rf build build-pip dist .venv python/stickle/*.so

packages:
	@scripts/install-packages.sh apt-packages.txt

$(PYTHON): | packages
	python3 -m venv .venv
	echo "$(CURDIR)/python" > "$$($(PYTHON) $(PACKAGES))/stickle.pth"

# The copy records which list was installed.
.venv/requirements-%.txt: requirements-%.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet $(if $(filter alone,$*),--no-deps) -r $<
	cp $< $@

# An environment that takes from .venv whatever it need not replace.
build/dependents/installed: requirements-dependents.txt .venv/requirements-models.txt
	python3 -m venv build/dependents
	printf '%s\n' "$(CURDIR)/python" "$$($(PYTHON) $(PACKAGES))" > "$$($(@D)/bin/python $(PACKAGES))/outer.pth"
	$(@D)/bin/python -m pip install --quiet --no-warn-conflicts -r $<
	touch $@

# A compile spends its time inside LLVM, so our own code gains nothing from more than -O1.
build/build.ninja: | .venv/requirements-dev.txt
	cmake -S . -B build -G Ninja -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld-22 \
	  "-DPython_EXECUTABLE=$(CURDIR)/$(PYTHON)"
