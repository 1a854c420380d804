#include "userspace/record/caller.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "userspace/message.h"
#include "userspace/record/clock.h"

static bool read_id(const char *variable, unsigned int *id)
{
	const char *const text = getenv(variable);
	char *end;

	if (!text)
		return false;

	const unsigned long number = strtoul(text, &end, 10);

	*id = (unsigned int)number;
	return end != text && !*end && number < UINT32_MAX;
}

static int switch_file_access(const struct caller *caller)
{
	const struct passwd *const user = getpwuid(caller->uid);

	if (user ? initgroups(user->pw_name, caller->gid) : setgroups(0, NULL))
		return -errno;
	/* These return the previous id whether or not they work, so ask again. */
	(void)setfsgid(caller->gid);
	(void)setfsuid(caller->uid);
	if ((gid_t)setfsgid(caller->gid) != caller->gid ||
	    (uid_t)setfsuid(caller->uid) != caller->uid)
		return -EPERM;
	return 0;
}

void caller_find(struct caller *caller)
{
	caller->through_sudo = geteuid() == 0 && read_id("SUDO_UID", &caller->uid) &&
			       read_id("SUDO_GID", &caller->gid) && caller->uid != 0;
	if (!caller->through_sudo)
		*caller = (struct caller){ .uid = geteuid(), .gid = getegid() };
	caller->asked_at = clock_wall();
}

static int explain(const struct caller *caller, int error)
{
	if (error)
		message_error(
			"cannot act for user %u, who ran sudo: %s; unset SUDO_UID to act as root",
			caller->uid, strerror(-error));
	return error;
}

int caller_assume_file_access(struct caller *caller)
{
	caller_find(caller);
	return caller->through_sudo ? explain(caller, switch_file_access(caller)) : 0;
}

/* Undoes what sudo did, and leaves alone a value that the caller had it preserve. */
static int restore_variable(const char *name, const char *for_root, const char *for_caller)
{
	const char *const value = getenv(name);

	return value && strcmp(value, for_root) == 0 ? setenv(name, for_caller, 1) : 0;
}

int caller_become(const struct caller *caller)
{
	if (!caller->through_sudo)
		return 0;

	const struct passwd *const user = getpwuid(caller->uid);

	if (setresgid(caller->gid, caller->gid, caller->gid) ||
	    setresuid(caller->uid, caller->uid, caller->uid))
		return -errno;
	if (user && (restore_variable("HOME", "/root", user->pw_dir) ||
		     restore_variable("USER", "root", user->pw_name) ||
		     restore_variable("LOGNAME", "root", user->pw_name)))
		return -errno;
	return 0;
}

int caller_give_up_root(void)
{
	struct caller caller;
	const int error = caller_assume_file_access(&caller);

	return error ? error : explain(&caller, caller_become(&caller));
}
