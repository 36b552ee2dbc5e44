PYTHON ?= python3
PROFILE ?= quick
ONLY ?=
VENV ?= .venv

export PATH := $(abspath $(VENV))/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: reproduce update figures test test-slow lint bench install

# `dvc repro`, between a check of what it needs and a verdict on the bytes.
reproduce: install
	"$(VENV)/bin/depthprobe" reproduce $(PROFILE) $(ONLY)

update: install
	"$(VENV)/bin/depthprobe" update $(PROFILE)

figures: install
	"$(VENV)/bin/depthprobe" figures

test: install
	"$(VENV)/bin/pytest" --numprocesses 2 --dist loadfile -m "not slow"

test-slow: install
	"$(VENV)/bin/pytest" --numprocesses 2 --dist loadfile -m slow

lint: install
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"

# These two variables would hold OpenBLAS to older kernels.
bench: install build/rivals/installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE "$(VENV)/bin/python" -m bench --rivals build/rivals/bin/python $(ONLY)

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	test -x "$(VENV)/bin/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(VENV)/bin/pip" install --quiet --constraint constraints.txt --editable '.[dev]'
	touch "$@"

build/rivals/installed: bench/rivals.txt bench/llama_cpp.txt
	$(PYTHON) -m venv build/rivals
	build/rivals/bin/pip install --quiet --requirement bench/rivals.txt
	-build/rivals/bin/pip install --quiet --requirement bench/llama_cpp.txt
	touch "$@"
