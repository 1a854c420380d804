/* What the files of the stand-in CUPTI share. docs/gpu.md lists the variables that steer it. */
#ifndef TESTS_FAKE_CUDA_FAKE_CUPTI_H
#define TESTS_FAKE_CUDA_FAKE_CUPTI_H

#include "tests/fake_cuda/device.h"
#include "tests/fake_cuda/record_types.h"

/* The number in an environment variable, or 0. */
int64_t fake_setting(const char *name);

/* The version that it passes for, whose strides it then uses. */
uint32_t fake_cupti_version(void);

/* What CUPTI's clock shows at a time on CLOCK_MONOTONIC. */
uint64_t fake_cupti_time(int64_t time);

/* 0 for a kind that the stand-in does not know. */
size_t fake_record_size(CUpti_ActivityKind kind);

/* Work that has not ended by `now` gets no times. */
void fake_record_write(uint8_t *to, const struct fake_event *event, int64_t now);

/* Tells the subscriber that CUPTI has given up. */
void fake_cupti_fail(void);

/* Whether cuptiSetThreadIdType() has asked for the kernel's thread ids. */
bool fake_cupti_uses_system_ids(void);

/* How many flushes have begun. */
int64_t fake_cupti_flushes(void);

/* For test programs: a bit for each activity kind that is on. */
uint64_t fake_cupti_enabled_kinds(void);

/* For test programs: returns once this many flushes have begun. */
void fake_cupti_await_flushes(int64_t count);

/* For test programs: returns once the thread that flushes has passed on all finished work. */
void fake_cupti_await_delivery(void);

#endif
