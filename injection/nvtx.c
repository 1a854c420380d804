/*
 * The NVTX entry point, and the functions that it puts into each caller's tables. The handle of a
 * domain or of a registered string is an interned text.
 */
#include <errno.h>

#include "injection/channel.h"
#include "injection/nvtx_abi.h"
#include "injection/nvtx_ranges.h"
#include "injection/nvtx_text.h"

/* Wide strings are converted on the caller's stack, so they are cut sooner than narrow ones. */
#define WIDE_TEXT_MAX 2048

static struct text text_of(const struct nvtx_attributes *attributes, char wide[WIDE_TEXT_MAX])
{
	const bool has_message =
		attributes && attributes->size >= sizeof(*attributes) && attributes->message;

	switch (has_message ? attributes->message_type : 0) {
	case NVTX_TEXT_ASCII:
		return ring_text(attributes->message);
	case NVTX_TEXT_WIDE:
		return nvtx_text_narrow(attributes->message, wide, WIDE_TEXT_MAX);
	case NVTX_TEXT_REGISTERED:
		return *(const struct text *)attributes->message;
	default:
		return ring_text(NULL);
	}
}

static struct nvtx_attributes wide_attributes(const wchar_t *name)
{
	return (struct nvtx_attributes){ .size = sizeof(struct nvtx_attributes),
					 .message_type = NVTX_TEXT_WIDE,
					 .message = name };
}

static void domain_mark_ex(const struct text *domain, const struct nvtx_attributes *attributes)
{
	char wide[WIDE_TEXT_MAX];

	nvtx_ranges_mark(domain, text_of(attributes, wide));
}

static void mark_ex(const struct nvtx_attributes *attributes)
{
	domain_mark_ex(NULL, attributes);
}

static void mark_a(const char *name)
{
	nvtx_ranges_mark(NULL, ring_text(name));
}

static void mark_w(const wchar_t *name)
{
	const struct nvtx_attributes attributes = wide_attributes(name);

	mark_ex(&attributes);
}

static uint64_t domain_start_ex(const struct text *domain, const struct nvtx_attributes *attributes)
{
	char wide[WIDE_TEXT_MAX];

	return nvtx_ranges_start(domain, text_of(attributes, wide));
}

static uint64_t start_ex(const struct nvtx_attributes *attributes)
{
	return domain_start_ex(NULL, attributes);
}

static uint64_t start_a(const char *name)
{
	return nvtx_ranges_start(NULL, ring_text(name));
}

static uint64_t start_w(const wchar_t *name)
{
	const struct nvtx_attributes attributes = wide_attributes(name);

	return start_ex(&attributes);
}

static void domain_end(const struct text *domain, uint64_t range)
{
	(void)domain;
	nvtx_ranges_end(range);
}

static int domain_push_ex(const struct text *domain, const struct nvtx_attributes *attributes)
{
	char wide[WIDE_TEXT_MAX];

	return nvtx_ranges_push(domain, text_of(attributes, wide));
}

static int push_ex(const struct nvtx_attributes *attributes)
{
	return domain_push_ex(NULL, attributes);
}

static int push_a(const char *name)
{
	return nvtx_ranges_push(NULL, ring_text(name));
}

static int push_w(const wchar_t *name)
{
	const struct nvtx_attributes attributes = wide_attributes(name);

	return push_ex(&attributes);
}

static int pop(void)
{
	return nvtx_ranges_pop(NULL);
}

static void name_thread_a(uint32_t tid, const char *name)
{
	nvtx_ranges_name_thread(tid, ring_text(name));
}

static void name_thread_w(uint32_t tid, const wchar_t *name)
{
	char buffer[WIDE_TEXT_MAX];

	nvtx_ranges_name_thread(tid, nvtx_text_narrow(name, buffer, sizeof(buffer)));
}

static const struct text *intern(struct text text)
{
	const int saved_errno = errno;
	const struct text *const handle = nvtx_text_intern(text);

	errno = saved_errno;
	return handle;
}

static const struct text *intern_a(const char *string)
{
	return intern(ring_text(string));
}

static const struct text *intern_w(const wchar_t *string)
{
	char buffer[WIDE_TEXT_MAX];

	return intern(nvtx_text_narrow(string, buffer, sizeof(buffer)));
}

static const struct text *register_a(const struct text *domain, const char *string)
{
	(void)domain;
	return intern_a(string);
}

static const struct text *register_w(const struct text *domain, const wchar_t *string)
{
	(void)domain;
	return intern_w(string);
}

static const struct hook {
	enum nvtx_module module;
	unsigned int slot;
	nvtx_function function;
} hooks[] = {
	{ NVTX_MODULE_CORE, NVTX_SLOT_MARK_EX, (nvtx_function)mark_ex },
	{ NVTX_MODULE_CORE, NVTX_SLOT_MARK_A, (nvtx_function)mark_a },
	{ NVTX_MODULE_CORE, NVTX_SLOT_MARK_W, (nvtx_function)mark_w },
	{ NVTX_MODULE_CORE, NVTX_SLOT_START_EX, (nvtx_function)start_ex },
	{ NVTX_MODULE_CORE, NVTX_SLOT_START_A, (nvtx_function)start_a },
	{ NVTX_MODULE_CORE, NVTX_SLOT_START_W, (nvtx_function)start_w },
	{ NVTX_MODULE_CORE, NVTX_SLOT_END, (nvtx_function)nvtx_ranges_end },
	{ NVTX_MODULE_CORE, NVTX_SLOT_NAME_THREAD_A, (nvtx_function)name_thread_a },
	{ NVTX_MODULE_CORE, NVTX_SLOT_NAME_THREAD_W, (nvtx_function)name_thread_w },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_DOMAIN_MARK_EX, (nvtx_function)domain_mark_ex },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_DOMAIN_START_EX, (nvtx_function)domain_start_ex },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_DOMAIN_END, (nvtx_function)domain_end },
	{ NVTX_MODULE_CORE, NVTX_SLOT_PUSH_EX, (nvtx_function)push_ex },
	{ NVTX_MODULE_CORE, NVTX_SLOT_PUSH_A, (nvtx_function)push_a },
	{ NVTX_MODULE_CORE, NVTX_SLOT_PUSH_W, (nvtx_function)push_w },
	{ NVTX_MODULE_CORE, NVTX_SLOT_POP, (nvtx_function)pop },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_DOMAIN_PUSH_EX, (nvtx_function)domain_push_ex },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_DOMAIN_POP, (nvtx_function)nvtx_ranges_pop },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_REGISTER_A, (nvtx_function)register_a },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_REGISTER_W, (nvtx_function)register_w },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_DOMAIN_CREATE_A, (nvtx_function)intern_a },
	{ NVTX_MODULE_DOMAINS, NVTX_SLOT_DOMAIN_CREATE_W, (nvtx_function)intern_w },
};

static void install(const struct nvtx_callbacks *callbacks, const struct hook *hook)
{
	nvtx_function **slots = NULL;
	unsigned int count = 0;

	if (callbacks->get_slots(hook->module, &slots, &count) && slots && hook->slot < count &&
	    slots[hook->slot])
		*slots[hook->slot] = hook->function;
}

ENTRY_POINT int InitializeInjectionNvtx2(nvtx_get_table get_table);

/* Each executable and library that uses NVTX calls this once, with tables of its own. */
int InitializeInjectionNvtx2(nvtx_get_table get_table)
{
	const struct nvtx_callbacks *const callbacks = get_table(NVTX_TABLE_CALLBACKS);

	if (!callbacks || callbacks->size < sizeof(*callbacks))
		return 0;
	for (size_t i = 0; i < sizeof(hooks) / sizeof(hooks[0]); i++)
		install(callbacks, &hooks[i]);
	return 1;
}
