#include "userspace/record/inheritance.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "correlate/macros.h"

#define SIGSETXID         (__SIGRTMIN + 1)
#define AMPLE_DESCRIPTORS 65536

static const int handled_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGUSR2 };

/*
 * All other signals are blocked: launchers send many kinds to a whole job, and none may cost the
 * recording or the job's status. These are not, so that faults and job control work as ever.
 */
static const int untouched_signals[] = { SIGSEGV, SIGBUS,  SIGILL,  SIGFPE, SIGSYS,
					 SIGTRAP, SIGTSTP, SIGTTIN, SIGCONT };

static int apply(int (*change)(sigset_t *set, int signal), sigset_t *set, const int *signals,
		 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (change(set, signals[i]))
			return -1;
	}
	return 0;
}

/*
 * glibc takes this signal over when the first thread starts, and sigaction() refuses to touch it.
 * Whatever posix_spawn() started, such as a recipe of make, had it ignored until then.
 */
static long setxid_action(const unsigned long *action, unsigned long *old_action)
{
	return syscall(SYS_rt_sigaction, SIGSETXID, action, old_action, NSIG / 8);
}

/* Each CPU takes a few. Root may pass the hard limit. If both fail, the old limit may still do. */
static void raise_descriptor_limit(rlim_t hard)
{
	const rlim_t ample = MAX(hard, AMPLE_DESCRIPTORS);

	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ ample, ample }))
		(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){ hard, hard });
}

int inheritance_take_over(struct inheritance *original)
{
	/* With SIGCHLD ignored, the kernel would throw the job's status away. */
	const struct sigaction by_default = { .sa_handler = SIG_DFL };
	sigset_t handled;

	if (sigemptyset(&handled) ||
	    apply(sigaddset, &handled, handled_signals, ARRAY_SIZE(handled_signals)))
		return -errno;

	sigset_t blocked;

	if (sigfillset(&blocked) ||
	    apply(sigdelset, &blocked, untouched_signals, ARRAY_SIZE(untouched_signals)) ||
	    sigprocmask(SIG_BLOCK, &blocked, &original->mask) ||
	    sigaction(SIGCHLD, &by_default, &original->on_child) ||
	    setxid_action(NULL, original->on_setxid) ||
	    getrlimit(RLIMIT_NOFILE, &original->descriptors))
		return -errno;

	raise_descriptor_limit(original->descriptors.rlim_max);

	const int fd = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/*
 * nohup, and a script's background jobs, ignore what the terminal sends. A blocked signal is queued
 * regardless, so that wish is honoured here. A deliberate SIGINT or SIGTERM still ends a recording.
 */
static bool is_unwanted(const struct signalfd_siginfo *info)
{
	struct sigaction action;

	if (info->ssi_signo != SIGHUP && info->ssi_code != SI_KERNEL)
		return false;
	return sigaction((int)info->ssi_signo, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int inheritance_next_signal(int signal_fd)
{
	struct signalfd_siginfo info;

	while (read(signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (!is_unwanted(&info))
			return (int)info.ssi_signo;
	}
	return 0;
}

int inheritance_restore(const struct inheritance *original)
{
	if (setrlimit(RLIMIT_NOFILE, &original->descriptors) ||
	    sigaction(SIGCHLD, &original->on_child, NULL) ||
	    setxid_action(original->on_setxid, NULL) ||
	    sigprocmask(SIG_SETMASK, &original->mask, NULL))
		return -errno;
	return 0;
}
