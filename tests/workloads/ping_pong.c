/* ping_pong ROUNDS: a process named "ping" and one named "pong" pass a byte back and forth. */
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char **argv)
{
	const long rounds = number_argument(argc, argv, 1);
	int there[2];
	int back[2];
	char byte = 0;

	MUST(pipe(there) == 0 && pipe(back) == 0);

	const pid_t child = fork();

	MUST(child >= 0 && prctl(PR_SET_NAME, child ? "ping" : "pong") == 0);
	for (long i = 0; i < rounds; i++) {
		if (child)
			MUST(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
		else
			MUST(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
	}
	MUST(!child || waitpid(child, NULL, 0) == child);
	return 0;
}
