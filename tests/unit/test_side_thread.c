/* Which thread does a task, and who is then said to wait for it. */
#include <sched.h>
#include <unistd.h>

#include "correlate/side_thread.h"
#include "tests/unit/unit.h"

struct witness {
	struct side_thread side;
	pid_t owner;
	pid_t worker;
	pid_t awaited_by_owner;
	pid_t awaited_by_worker;
};

static void note_worker(void *context)
{
	struct witness *const witness = context;

	witness->worker = gettid();
}

static void outlast_the_owner(void *context)
{
	struct witness *const witness = context;

	note_worker(witness);
	while (!(witness->awaited_by_owner = side_thread_awaited_by(witness->owner)))
		(void)sched_yield();
	witness->awaited_by_worker = side_thread_awaited_by(witness->worker);
}

static void only_the_owner_awaits_the_worker_and_only_while_it_works(void **state)
{
	struct witness witness = { .owner = gettid() };

	(void)state;
	side_thread_launch(&witness.side);
	assert_true(witness.side.has_thread);
	side_thread_start(&witness.side, outlast_the_owner, &witness);
	side_thread_end(&witness.side);
	assert_int_not_equal(witness.worker, witness.owner);
	assert_int_equal(witness.awaited_by_owner, witness.worker);
	assert_int_equal(witness.awaited_by_worker, 0);
	assert_int_equal(side_thread_awaited_by(witness.owner), 0);
}

static sqlite3_syscall_ptr find_no_call(sqlite3_vfs *vfs, const char *name)
{
	(void)vfs;
	(void)name;
	return NULL;
}

static void the_owner_does_the_work_if_sqlite_seeks(void **state)
{
	sqlite3_vfs *const vfs = sqlite3_vfs_find("unix-none");
	const sqlite3_vfs built = *vfs;
	struct witness witness = { 0 };

	(void)state;
	vfs->xGetSystemCall = find_no_call;
	side_thread_launch(&witness.side);
	*vfs = built;
	side_thread_start(&witness.side, note_worker, &witness);
	side_thread_end(&witness.side);
	assert_int_equal(witness.worker, gettid());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_owner_awaits_the_worker_and_only_while_it_works),
		cmocka_unit_test(the_owner_does_the_work_if_sqlite_seeks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
