#include "userspace/record/syscall_names.h"

#include <stdio.h>

#include "correlate/macros.h"

#define SYSCALL_TABLE_SIZE 1024
#define FIRST_RECENT       451

#include "syscall_names.inc"

/* Calls newer than some build machines' headers. All tables give them the same numbers. */
static const char *const recent_names[] = {
	"cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
	"futex_wait",        "futex_requeue",     "statmount",        "listmount",
	"lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
	"setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
	"open_tree_attr",    "file_getattr",      "file_setattr",
};

const char *syscall_name(uint32_t number, bool compat, char fallback[SYSCALL_NAME_SIZE])
{
	const char *const *const names = compat ? compat_names : native_names;

	if (number < SYSCALL_TABLE_SIZE && names[number])
		return names[number];
	if (number - FIRST_RECENT < ARRAY_SIZE(recent_names))
		return recent_names[number - FIRST_RECENT];
	(void)snprintf(fallback, SYSCALL_NAME_SIZE, "syscall_%u", number);
	return fallback;
}
