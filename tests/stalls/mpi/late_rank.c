/* Rank 1 sleeps before each all-reduce, in which rank 0 spins. Its test builds it with Open MPI. */
#include <unistd.h>

#include "tests/stalls/ledger.h"

/* The linter runs without Open MPI. */
#if __has_include(<mpi.h>)
#include <mpi.h>

#define STEPS    25
#define STALL_US 40000

static __attribute__((noinline)) void load_slowly(void)
{
	PLANT("sleep", MUST(usleep(STALL_US) == 0));
}

static __attribute__((noinline)) void reduce(const char *stall_name)
{
	int sum = 1;

	PLANT_WHOLE(stall_name,
		    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
	MUST(sum == 2);
}

int main(int argc, char **argv)
{
	int rank;

	MUST(MPI_Init(&argc, &argv) == MPI_SUCCESS);
	MUST(MPI_Comm_rank(MPI_COMM_WORLD, &rank) == MPI_SUCCESS);
	ledger_open();
	ledger_take_role(rank ? "late" : "early");
	for (int step = 0; step < STEPS; step++) {
		if (rank)
			load_slowly();
		reduce(rank ? "last-to-arrive" : "collective");
	}
	ledger_print();
	return MPI_Finalize();
}
#endif
