# The program with planted stalls, which tests/e2e/test_why_*.py ask about. It needs the stand-in.

ifdef CUPTI_FOUND
# A call in tail position would lose the frame that a test looks for.
$(FAKE)/stalls: $(wildcard tests/stalls/*.[ch]) tests/workloads/workload.h $(FAKE)/libcuda.so.1 \
		$(FAKE_HEADERS)
	$(call link_fake,-g -fno-optimize-sibling-calls)

test-programs: $(FAKE)/stalls
endif
