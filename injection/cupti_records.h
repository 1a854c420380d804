/* The kinds of activity record that gtrace asks for, and the message that each becomes. */
#ifndef INJECTION_CUPTI_RECORDS_H
#define INJECTION_CUPTI_RECORDS_H

#include "injection/cupti_library.h"
#include "injection/ring.h"

#define CUPTI_KINDS_USED 12

/* A message, with room for its body. */
struct cupti_message {
	struct message message;
	union protocol_body body;
};

struct cupti_kind_use {
	enum cupti_kind kind;
	const char *description;
	/* Returns false for a record that is of no interest. */
	bool (*convert)(const struct cupti *cupti, const void *record, struct cupti_message *to);
	bool describes_resource;       /* so a late start must ask for those that exist */
	enum protocol_option option;   /* 0 if it is always wanted */
	uint32_t safe_to_disable_from; /* a CUPTI version */
};

extern const struct cupti_kind_use cupti_records_kinds[CUPTI_KINDS_USED];

/* Call it once for each record. Returns false if there is nothing to send. */
bool cupti_records_convert(const struct cupti *cupti, const struct cupti_record *record,
			   struct cupti_message *to);

#endif
