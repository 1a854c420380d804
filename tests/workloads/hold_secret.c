/* hold_secret MS: sleeps with the variable TOKEN copied onto its stack. */
#include "tests/workloads/workload.h"

int main(int argc, char **argv)
{
	const char *const token = getenv("TOKEN");
	volatile char copy[64] = { 0 };

	MUST(token != NULL);
	for (size_t i = 0; token[i] && i < sizeof(copy); i++)
		copy[i] = token[i];
	sleep_ns(number_argument(argc, argv, 1) * MS);
	return copy[0] != token[0];
}
