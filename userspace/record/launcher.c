#include "userspace/record/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"

#define DIGITS_MAX 9

/* Slurm may start mpirun, and either may start torchrun. The innermost counts, and comes first. */
static const struct launcher {
	const char *rank;
	const char *size; /* NULL if it does not say */
} launchers[] = {
	{ "RANK", "WORLD_SIZE" },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
	{ "PMI_RANK", "PMI_SIZE" },
	{ "PMIX_RANK", NULL },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
};

static const struct launcher *const launchers_end = launchers + ARRAY_SIZE(launchers);

static int64_t number_in(const char *text)
{
	const size_t digits = text ? strspn(text, "0123456789") : 0;

	return digits && digits <= DIGITS_MAX && !text[digits] ? strtoll(text, NULL, 10)
							       : LAUNCHER_NO_RANK;
}

static const struct launcher *own_launcher(void)
{
	for (const struct launcher *launcher = launchers; launcher < launchers_end; launcher++) {
		if (number_in(getenv(launcher->rank)) != LAUNCHER_NO_RANK)
			return launcher;
	}
	return NULL;
}

int64_t launcher_own_rank(void)
{
	const struct launcher *const launcher = own_launcher();

	return launcher ? number_in(getenv(launcher->rank)) : LAUNCHER_NO_RANK;
}

bool launcher_started_several(void)
{
	const struct launcher *const launcher = own_launcher();

	return launcher && (!launcher->size || number_in(getenv(launcher->size)) > 1);
}

static int64_t rank_in(const char *variable, const struct launcher *launcher)
{
	const size_t length = strlen(launcher->rank);

	return strncmp(variable, launcher->rank, length) == 0 && variable[length] == '='
		       ? number_in(variable + length + 1)
		       : LAUNCHER_NO_RANK;
}

int64_t launcher_rank_of(pid_t pid)
{
	const struct launcher *best = launchers_end;
	int64_t rank = LAUNCHER_NO_RANK;
	char path[32];
	char *variable = NULL;
	size_t size = 0;

	(void)snprintf(path, sizeof(path), "/proc/%d/environ", pid);

	FILE *const stream = fopen(path, "re");

	if (!stream)
		return rank;
	while (getdelim(&variable, &size, '\0', stream) > 0) {
		for (const struct launcher *launcher = launchers; launcher < best; launcher++) {
			if (rank_in(variable, launcher) != LAUNCHER_NO_RANK) {
				rank = rank_in(variable, launcher);
				best = launcher;
			}
		}
	}
	free(variable);
	(void)fclose(stream); /* it was only read */
	return rank;
}
