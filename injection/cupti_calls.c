#include "injection/cupti_calls.h"

#include <errno.h>
#include <string.h>

#include "injection/process.h"

/* Well above the number of functions in either API. */
#define CALLBACK_IDS 2048

enum role {
	ROLE_WITNESS = 1,
	ROLE_STACK = 2,
	ROLE_PROFILER_START = 4,
	ROLE_PROFILER_STOP = 8,
};

/* Calls are chosen by name, since each release adds variants. */
static const struct choice {
	const char *part_of_name;
	enum role role;
	enum protocol_option option; /* 0 if it is always wanted */
} choices[] = {
	{ "Synchronize", ROLE_WITNESS, 0 },
	{ "Synchronize", ROLE_STACK, PROTOCOL_WANT_STACKS },
	{ "Launch", ROLE_STACK, PROTOCOL_WANT_STACKS },
	{ "Memcpy", ROLE_STACK, PROTOCOL_WANT_STACKS },
	{ "Memset", ROLE_STACK, PROTOCOL_WANT_STACKS },
	{ "ProfilerStart", ROLE_PROFILER_START, PROTOCOL_WANT_PROFILER_CALLS },
	{ "ProfilerStop", ROLE_PROFILER_STOP, PROTOCOL_WANT_PROFILER_CALLS },
};

static _Atomic uint8_t roles[CUPTI_DOMAIN_RUNTIME + 1][CALLBACK_IDS];
static _Atomic uint64_t last_witnessed;
static _Thread_local uint64_t witness_entered;
static _Thread_local uint32_t last_marked;

static uint8_t roles_of(const char *name, uint32_t options)
{
	unsigned int found = 0;

	for (size_t i = 0; i < sizeof(choices) / sizeof(choices[0]); i++)
		if (!(choices[i].option & ~options) && strstr(name, choices[i].part_of_name))
			found |= choices[i].role;
	return (uint8_t)found;
}

void cupti_calls_enable(const struct cupti *cupti, void *subscriber, struct channel *channel)
{
	const uint32_t options = channel_options(channel);
	int failure = CUPTI_OK;
	bool any = false;

	for (uint32_t domain = CUPTI_DOMAIN_DRIVER; domain <= CUPTI_DOMAIN_RUNTIME; domain++) {
		for (uint32_t id = 1; id < CALLBACK_IDS; id++) {
			const char *name = NULL;
			int result = cupti->get_callback_name(domain, id, &name);

			roles[domain][id] =
				result == CUPTI_OK && name ? roles_of(name, options) : 0;
			if (!roles[domain][id])
				continue;
			result = cupti->enable_callback(1, subscriber, domain, id);
			any |= result == CUPTI_OK;
			if (result != CUPTI_OK)
				failure = result;
		}
	}
	/* CUPTI has names for calls that no longer exist, so a few refusals mean nothing. */
	if (!any)
		channel_notify(channel, PROTOCOL_CUPTI_PARTIAL, "callbacks: error %d", failure);
}

/* The kernel takes the stack. A call inside another has its correlation id, and is passed over. */
static void mark_stack(uint32_t correlation)
{
	if (correlation == last_marked)
		return;
	last_marked = correlation;
	/* gettid ignores its arguments, and its result is of no use. */
	(void)syscall(SYS_gettid, PROTOCOL_STACK_MARKER, (unsigned long)correlation);
}

static void on_entry(unsigned int role, uint32_t correlation)
{
	struct channel *const channel = channel_get();

	if (role & ROLE_WITNESS)
		witness_entered = process_now();
	if (!channel)
		return;
	if (role & ROLE_STACK)
		mark_stack(correlation);
	if (role & ROLE_PROFILER_START)
		channel_announce(channel, PROTOCOL_PROFILER_START);
	if (role & ROLE_PROFILER_STOP)
		channel_announce(channel, PROTOCOL_PROFILER_STOP);
}

void cupti_calls_notice(uint32_t domain, uint32_t id, const struct cupti_call_site *site)
{
	const unsigned int role = id < CALLBACK_IDS ? roles[domain][id] : 0;
	const int saved_errno = errno;

	if (site->site == CUPTI_CALL_ENTERED)
		on_entry(role, site->correlation);
	else if (role & ROLE_WITNESS)
		atomic_store(&last_witnessed, witness_entered);
	errno = saved_errno;
}

uint64_t cupti_calls_last_witnessed(void)
{
	return atomic_load(&last_witnessed);
}
