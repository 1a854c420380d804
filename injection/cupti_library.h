/* Finds and loads CUPTI. A second copy would clash with the job's, so the job's comes first. */
#ifndef INJECTION_CUPTI_LIBRARY_H
#define INJECTION_CUPTI_LIBRARY_H

#include "injection/cupti_abi.h"

/* Each function returns CUPTI_OK or one of CUPTI's errors. */
struct cupti {
	uint32_t version; /* for the caller to fill in */
	int (*get_version)(uint32_t *version);
	int (*get_timestamp)(uint64_t *time);
	int (*get_callback_name)(uint32_t domain, uint32_t id, const char **name);
	int (*subscribe)(void **subscriber, cupti_callback callback, void *user);
	int (*unsubscribe)(void *subscriber);
	int (*enable_callback)(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id);
	int (*set_thread_id_type)(uint32_t type);
	int (*register_callbacks)(cupti_buffer_request request, cupti_buffer_return complete);
	int (*enable)(uint32_t kind);
	int (*enable_and_dump)(uint32_t kind);
	int (*disable)(uint32_t kind);
	int (*flush_all)(uint32_t flag);
	int (*next_record)(uint8_t *buffer, size_t used, struct cupti_record **record);
	int (*dropped_records)(void *context, uint32_t stream, size_t *count);
};

/* Returns 0, or -ENOENT with the loader's explanation in `reason`. The library stays for good. */
int cupti_library_load(struct cupti *cupti, char *reason, size_t reason_size);

#endif
