#include "tests/stalls/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MAX_ROLES  16
#define MAX_STALLS 6
/* So much of a turn on a run queue is part of the wait before it. */
#define WAKE_LATENCY_NS 20000

struct role {
	const char *name;
	pid_t pid;
	pid_t tid;
};

struct entry {
	const char *_Atomic name;
	const char *function;
	int line;
	pid_t pid;
	pid_t tid;
	int64_t ns;
	int64_t off_cpu_ns;
	int64_t queued_ns;
};

/* Its pointers are to constants, which a forked child has at the same addresses. */
static struct {
	_Atomic int64_t count_from;
	_Atomic int role_count;
	struct role roles[MAX_ROLES];
	struct entry entries[MAX_STALLS];
} * ledger;

void ledger_open(void)
{
	ledger = mmap(NULL, sizeof(*ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	MUST(ledger != MAP_FAILED);
}

void ledger_take_role(const char *name)
{
	const int index = ledger->role_count++;

	MUST(index < MAX_ROLES && prctl(PR_SET_NAME, name) == 0);
	ledger->roles[index] = (struct role){ name, getpid(), gettid() };
}

void ledger_count_from(int64_t time)
{
	ledger->count_from = time;
}

static struct entry *find_entry(const char *name)
{
	for (struct entry *entry = ledger->entries; entry < ledger->entries + MAX_STALLS; entry++) {
		const char *taken_by = NULL;

		if (atomic_compare_exchange_strong(&entry->name, &taken_by, name) ||
		    strcmp(taken_by, name) == 0)
			return entry;
	}
	errx(EXIT_FAILURE, "no room for the stall %s", name);
}

/* By the kernel's own account, if it keeps one. Only differences have a meaning. */
static int64_t thread_queued_ns(void)
{
	/* It stays open, since opening costs CPU time that no stall accounts for. */
	static _Thread_local int fd;
	static _Thread_local pid_t opened_by;
	const pid_t tid = gettid();
	char text[80] = "";
	char *turns;

	if (opened_by != tid)
		fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	opened_by = tid;
	if (fd < 0)
		return 0;
	MUST(pread(fd, text, sizeof(text) - 1, 0) > 0);

	const int64_t ns = strtoll(text + strcspn(text, " "), &turns, 10);

	return ns - WAKE_LATENCY_NS * strtoll(turns, NULL, 10);
}

/* The wall clock is read last here and first in booking, which leaves out the ledger's syscalls. */
struct stall ledger_begin(const char *name, const char *function, int line, bool is_whole)
{
	struct stall stall = { name, function, line, .start_cpu = thread_cpu_ns(),
			       .is_whole = is_whole };

	stall.start_queued = is_whole ? 0 : thread_queued_ns();
	stall.start = now_ns();
	return stall;
}

int64_t ledger_book(const struct stall *stall)
{
	const int64_t end = now_ns();
	const int64_t count_from = ledger->count_from;
	const int64_t queued = stall->is_whole ? 0 : thread_queued_ns() - stall->start_queued;
	const int64_t on_cpu = thread_cpu_ns() - stall->start_cpu;
	const int64_t counted = MAX(0, end - MAX(stall->start, count_from) - MAX(queued, 0));
	const int64_t off_cpu = MAX(0, end - stall->start - on_cpu);
	struct entry *const entry = find_entry(stall->name);

	entry->function = stall->function;
	entry->line = stall->line;
	entry->pid = getpid();
	entry->tid = gettid();
	entry->ns += counted;
	entry->off_cpu_ns += MIN(counted, off_cpu);
	entry->queued_ns += MAX(queued, 0);
	return off_cpu;
}

int64_t ledger_total(const char *name)
{
	return find_entry(name)->ns;
}

void ledger_print(void)
{
	for (const struct role *role = ledger->roles; role < ledger->roles + ledger->role_count;
	     role++)
		printf("{\"role\": \"%s\", \"pid\": %d, \"tid\": %d}\n", role->name, role->pid,
		       role->tid);
	for (const struct entry *entry = ledger->entries;
	     entry < ledger->entries + MAX_STALLS && entry->name; entry++)
		printf("{\"stall\": \"%s\", \"ns\": %" PRId64 ", \"off_cpu_ns\": %" PRId64
		       ", \"queued_ns\": %" PRId64
		       ", \"pid\": %d, \"tid\": %d, \"function\": \"%s\", \"line\": %d}\n",
		       entry->name, entry->ns, entry->off_cpu_ns, entry->queued_ns, entry->pid,
		       entry->tid, entry->function, entry->line);
	MUST(fflush(stdout) == 0);
}

/* A nice value would count only within the session, where the scheduler groups by session. */
bool raise_priority(int level)
{
	const struct sched_param priority = { .sched_priority = level };
	const bool is_raised = sched_setscheduler(0, SCHED_RR, &priority) == 0;

	MUST(is_raised || errno == EPERM);
	return is_raised;
}
