# `make soak`: docs/flight-recorder.md says what it checks. Twenty minutes need some gigabytes.

SOAK_SECONDS ?= 1200

.PHONY: soak
soak:
	scripts/install-packages build test
	$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/tests/workloads/steady_calls
	$(SUDO) rm -rf $(BUILD)/soak
	$(SUDO) env -u SUDO_UID GTRACE_BUILD=$(BUILD) PYTHONPATH=tests PYTHONDONTWRITEBYTECODE=1 \
		unshare --pid --fork --mount-proc --kill-child \
		/usr/bin/python3 tests/soak/soak.py $(SOAK_SECONDS) $(BUILD)/soak
	$(SUDO) rm -rf $(BUILD)/soak
