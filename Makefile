# Short for `python tasks.py TASK`.
PYTHON ?= python3
TASKS := example test slow lint wheel lock docs install

.PHONY: $(TASKS)
$(TASKS):
	@$(PYTHON) tasks.py $@
