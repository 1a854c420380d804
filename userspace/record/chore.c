#include "userspace/record/chore.h"

int chore_start(struct chore *chore, const char *name, void *(*work)(void *context), void *context)
{
	const int error = -pthread_create(&chore->thread, NULL, work, context);

	chore->running = !error;
	/* The name is only for those who watch the recorder. */
	if (chore->running)
		(void)pthread_setname_np(chore->thread, name);
	return error;
}

bool chore_has_ended(struct chore *chore)
{
	if (!chore->running || pthread_tryjoin_np(chore->thread, NULL))
		return false;
	chore->running = false;
	return true;
}

bool chore_await(struct chore *chore)
{
	const bool has_ended = chore->running && pthread_join(chore->thread, NULL) == 0;

	chore->running = false;
	return has_ended;
}
