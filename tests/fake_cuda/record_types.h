/* The newest struct of each kind in the CUPTI headers at hand, which is what that CUPTI writes. */
#ifndef TESTS_FAKE_CUDA_RECORD_TYPES_H
#define TESTS_FAKE_CUDA_RECORD_TYPES_H

#include <cupti_activity.h>
#include <cupti_version.h>

#if CUPTI_API_VERSION >= 130100
typedef CUpti_ActivityKernel11 fake_kernel_record;
#elif CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 fake_kernel_record;
#else
typedef CUpti_ActivityKernel9 fake_kernel_record;
#endif

#if CUPTI_API_VERSION >= 26
typedef CUpti_ActivityMemcpy6 fake_copy_record;
#else
typedef CUpti_ActivityMemcpy5 fake_copy_record;
#endif

#if CUPTI_API_VERSION >= 26
typedef CUpti_ActivitySynchronization2 fake_sync_record;
#else
typedef CUpti_ActivitySynchronization fake_sync_record;
#endif

#if CUPTI_API_VERSION >= 22
typedef CUpti_ActivityOverhead3 fake_overhead_record;
#else
typedef CUpti_ActivityOverhead fake_overhead_record;
#endif

#if CUPTI_API_VERSION >= 130200
typedef CUpti_ActivityDevice6 fake_device_record;
#elif CUPTI_API_VERSION >= 20
typedef CUpti_ActivityDevice5 fake_device_record;
#else
typedef CUpti_ActivityDevice4 fake_device_record;
#endif

#if CUPTI_API_VERSION >= 130100
typedef CUpti_ActivityContext4 fake_context_record;
#elif CUPTI_API_VERSION >= 24
typedef CUpti_ActivityContext3 fake_context_record;
#elif CUPTI_API_VERSION >= 22
typedef CUpti_ActivityContext2 fake_context_record;
#else
typedef CUpti_ActivityContext fake_context_record;
#endif

#if CUPTI_API_VERSION >= 24
typedef CUpti_ActivityMemory4 fake_memory_record;
#else
typedef CUpti_ActivityMemory3 fake_memory_record;
#endif

#endif
