PYTHON ?= python3

.PHONY: demo test lint install constraints

demo test lint install constraints:
	$(PYTHON) make.py $@
