/* What mpirun, srun and torchrun tell a process through its environment. */
#ifndef USERSPACE_RECORD_LAUNCHER_H
#define USERSPACE_RECORD_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define LAUNCHER_NO_RANK (-1)

/* This process's rank, by the rule of bpf/rank.h. */
int64_t launcher_own_rank(void);

/* Whether this process was started as one of several. A batch script has a rank, and is not. */
bool launcher_started_several(void);

/* The rank that a process last ran a program with. Only its user can read that. */
int64_t launcher_rank_of(pid_t pid);

#endif
