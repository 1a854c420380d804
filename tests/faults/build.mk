$(BUILD)/tests/faults/no_memory.so: tests/faults/no_memory.c
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -shared -fPIC -o $@ $<

test-programs: $(BUILD)/tests/faults/no_memory.so
