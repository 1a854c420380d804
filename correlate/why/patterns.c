#include "correlate/why/patterns.h"

#include <fnmatch.h>

/* A pattern is a shell's, with extensions: @(a|b) matches either. */
struct rule {
	const char *pattern;
	unsigned int value;
};

static const struct rule calls[] = {
	{ "@(?(clock_)nanosleep*|?(u)sleep|thrd_sleep)", CALL_SLEEP },
	{ "@(*poll*|*select*)", CALL_POLL },
	{ "futex*", CALL_FUTEX },
	{ "@(flock|fcntl*|lockf*|pthread_mutex_*lock|pthread_rwlock_*lock)", CALL_LOCK },
	{ "@(read|readv|sendfile*|splice)", CALL_READ },
	{ "@(write|writev)", CALL_WRITE },
	{ "@(pread*|fread*|readahead|copy_file_range|io_?(p)getevents*)", CALL_FILE_READ },
	{ "@(pwrite*|fwrite*|fallocate*|?(f)truncate*)", CALL_FILE_WRITE },
	{ "@(fsync|fdatasync|msync|sync*)", CALL_FILE_SYNC },
	{ "@(?(f)open?(64|at*)|creat|*stat?(64|at*|x|fs*)|getdents*|?(f)access*|readlink*)",
	  CALL_FILE_OTHER },
	{ "@(unlink*|rename*|mkdir*|rmdir|?(sym)link*|?(f)chmod*|*fadvise*)", CALL_FILE_OTHER },
	{ "@(recv*|send*|connect|accept*)", CALL_SOCKET },
	{ "wait?(4|id|pid)", CALL_FOR_CHILD },
	{ "@(pause|*sigsuspend|*sigtimedwait*)", CALL_FOR_SIGNAL },
	{ "cu*@(Synchronize|StreamQuery|EventQuery)*", CALL_CUDA_SYNC },
	{ "cu?(da)Memcpy*Async*", CALL_CUDA_ASYNC_COPY },
	{ "cu?(da)Memcpy*", CALL_CUDA_COPY },
	{ "cu?(da)@(Launch|GraphLaunch|Memset)*", CALL_CUDA_LAUNCH },
	/* The second is how Nsight Systems words its own. */
	{ "@(CUPTI*|*rofil*verhead*)", CALL_TRACER },
};

static const struct rule files[] = {
	{ "/dev/@(sd|vd|xvd|nvme|md|dm-|loop)*", FILE_STORED },
	{ "/@(dev|proc|sys)/*", FILE_OTHER },
	{ "/*", FILE_STORED },
	{ "@(tcp|udp):*", FILE_NETWORK },
	{ "pipe:*", FILE_PIPE },
	{ "anon_inode:*timerfd*", FILE_TIMER },
};

static const struct rule kernel_functions[] = {
	{ "@(filemap_fault|do_swap_page)*", STACK_IN_FAULT | STACK_IN_MAJOR_FAULT },
	{ "*@(handle_mm_fault|exc_page_fault|do_page_fault)*", STACK_IN_FAULT },
	{ "*@(try_to_free_pages|try_to_free_mem_cgroup_pages|try_to_compact_pages|handle_over_high)*",
	  STACK_IN_RECLAIM },
	{ "*@(io_schedule|submit_bio_wait|folio_wait_|wait_on_page_|jbd2_|balance_dirty_pages|"
	  "rpc_wait_bit|request_wait_answer|ptlrpc_)*",
	  STACK_IN_STORAGE },
	{ "@(tcp_|udp_|udpv6_|inet_|inet6_)*", STACK_IN_NETWORK },
	{ "*@(pipe_read|pipe_write|fifo_open)*", STACK_ON_PIPE },
	{ "*@(rwsem_down_|mutex_lock)*", STACK_ON_KERNEL_LOCK },
};

static const struct rule native_functions[] = {
	{ "@(gc_collect*|_PyGC_Collect*|PyGC_Collect)", STACK_COLLECTS },
	{ "*@(sched_yield|pthread_spin_lock)", STACK_SPINS },
	{ "?(P)MPI_@(Init*|Finalize)", STACK_IN_COLLECTIVE | STACK_IN_MPI | STACK_IN_JOINING },
	{ "ompi_@(mpi|rte)_*@(init|finalize)*", STACK_IN_JOINING },
	{ "_GLOBAL__sub_I_*", STACK_IN_IMPORT },
	{ "c10d::*::~ProcessGroup*", STACK_IN_COLLECTIVE | STACK_IN_JOINING },
	{ "?(P)MPI_*", STACK_IN_COLLECTIVE | STACK_IN_MPI },
	{ "*@(gloo::|c10d::@(Work|ProcessGroup|Reducer::finalize))*", STACK_IN_COLLECTIVE },
	{ "nccl@(AllReduce|AllGather|Reduce|Broadcast|Send|Recv|Group|CommInit)*",
	  STACK_IN_COLLECTIVE },
	{ "cu*Synchronize*", STACK_IN_CUDA_SYNC },
};

static const struct rule modules[] = {
	{ "@(libmpi|libmpich|libmpi_cray|libmpi_ibm).so*", STACK_IN_COLLECTIVE | STACK_IN_MPI },
};

/* These libraries also call the program's own code, so only their own time counts. */
static const struct rule innermost_modules[] = {
	{ "@(libgomp|libomp|libiomp5)[.-]*", STACK_SPINS },
	{ "@(libgtrace-inject|libcupti).so*", STACK_IN_TRACER },
};

static const struct rule innermost_functions[] = {
	{ "@(__kmp_*|*kmp_flag*|gomp_*barrier_wait*|do_spin|do_wait|blas_thread_server)",
	  STACK_SPINS },
};

static const struct rule python_files[] = {
	{ "*/torch/distributed/distributed_c10d.py", STACK_IN_COLLECTIVE },
};

static const struct rule python_functions[] = {
	{ "_find_and_load?(_unlocked)", STACK_IN_IMPORT },
	{ "@(init_process_group|destroy_process_group|new_group)", STACK_IN_JOINING },
};

static unsigned int first_match(const struct rule *rules, size_t count, const char *text)
{
	for (size_t i = 0; text && i < count; i++) {
		if (fnmatch(rules[i].pattern, text, FNM_EXTMATCH) == 0)
			return rules[i].value;
	}
	return 0;
}

#define MATCH(rules, text) first_match(rules, ARRAY_SIZE(rules), text)

enum call_class patterns_of_call(const char *name)
{
	return MATCH(calls, name);
}

enum file_class patterns_of_file(const char *path)
{
	return MATCH(files, path);
}

struct frame_traits patterns_of_frame(const struct place *frame)
{
	const char *const module = place_file_name(frame->module);
	struct frame_traits traits = { 0 };

	if (frame->kind == PLACE_KERNEL) {
		traits.anywhere = MATCH(kernel_functions, frame->name);
	} else if (frame->kind == PLACE_PYTHON) {
		traits.anywhere = STACK_HAS_PYTHON | MATCH(python_files, frame->file);
		traits.anywhere |= MATCH(python_functions, frame->name);
		traits.anywhere |= place_is_collector(frame) ? STACK_COLLECTS : 0;
		traits.innermost = STACK_IN_INTERPRETER;
	} else if (frame->kind == PLACE_NATIVE) {
		traits.anywhere = MATCH(native_functions, frame->name) | MATCH(modules, module);
		traits.innermost = MATCH(innermost_functions, frame->name) |
				   MATCH(innermost_modules, module) |
				   (frame->owner == OWNER_INTERPRETER ? STACK_IN_INTERPRETER : 0);
	} else {
		traits.anywhere = STACK_IS_CUT;
	}
	return traits;
}
