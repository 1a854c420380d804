#include "injection/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "injection/process.h"

#define ANSWER_PATIENCE_NS NS_PER_S
#define ANSWER_POLL_NS     (10 * NS_PER_MS)

/* What every user looks like who is not mapped into our user namespace. */
#define OVERFLOW_UID 65534

static int read_variable(struct rendezvous *rendezvous, char token[PROTOCOL_TOKEN_LENGTH])
{
	const char *next = secure_getenv(PROTOCOL_VARIABLE);
	int64_t number;

	if (!next)
		return -ENOENT;
	number = process_parse_number(&next);
	if (number < 0 || number >= PROTOCOL_SLOTS || *next++ != ':')
		return -EINVAL;
	rendezvous->slot = (unsigned int)number;
	rendezvous->options = (uint32_t)process_parse_number(&next);
	if (*next != ':' || strlen(next + 1) != PROTOCOL_TOKEN_LENGTH)
		return -EINVAL;
	memcpy(token, next + 1, PROTOCOL_TOKEN_LENGTH);
	return 0;
}

static bool is_trusted(uid_t user)
{
	return user == 0 ||
	       (user == geteuid() && (user != OVERFLOW_UID || process_sees_every_user()));
}

/* Returns the connection. Anybody may bind an abstract name, so the listener is checked. */
static int connect_to(unsigned int slot, pid_t *recorder)
{
	struct sockaddr_un address;
	const socklen_t address_size = protocol_address(slot, &address);
	const int fd = socket(AF_UNIX, PROTOCOL_SOCKET_TYPE, 0);
	struct ucred peer = { 0 };
	socklen_t peer_size = sizeof(peer);
	int err = 0;

	if (fd < 0)
		return -errno;
	if (connect(fd, (const struct sockaddr *)&address, address_size) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size))
		err = -errno;
	else if (!is_trusted(peer.uid))
		err = -ECONNREFUSED;
	if (err) {
		close(fd);
		return err;
	}
	*recorder = peer.pid;
	return fd;
}

static int size_and_map(int fd, struct protocol_memory **mapped)
{
	const size_t size = sizeof(**mapped);
	struct rlimit limit;
	void *memory;

	if (getrlimit(RLIMIT_FSIZE, &limit))
		return -errno;
	/* Growing a file beyond the limit would kill the job with SIGXFSZ. */
	if (limit.rlim_cur < size)
		return -EFBIG;
	if (ftruncate(fd, (off_t)size) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
	    flock(fd, LOCK_EX | LOCK_NB))
		return -errno;

	/* In steps, or mlockall(MCL_FUTURE) in the job would fill and pin every page. */
	memory = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return -errno;
	if (munlock(memory, size) || mprotect(memory, size, PROT_READ | PROT_WRITE) ||
	    madvise(memory, size, MADV_DONTFORK) || madvise(memory, size, MADV_DONTDUMP)) {
		const int err = -errno;

		munmap(memory, size);
		return err;
	}
	*mapped = memory;
	return 0;
}

/* Returns the memfd. */
static int create_memory(struct protocol_memory **memory)
{
	const int fd = memfd_create("gtrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int err;

	if (fd < 0)
		return -errno;
	err = size_and_map(fd, memory);
	if (err) {
		close(fd);
		return err;
	}
	return fd;
}

/* A negative `memfd` is the error to report in its place. */
static int send_hello(int connection, struct protocol_hello *hello, int memfd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(memfd))] = { 0 };
	struct iovec data = { hello, sizeof(*hello) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };

	hello->time = process_now();
	process_comm(hello->comm, sizeof(hello->comm));
	if (memfd < 0) {
		hello->error = (uint32_t)-memfd;
	} else {
		struct cmsghdr *const rights = (struct cmsghdr *)control;

		rights->cmsg_level = SOL_SOCKET;
		rights->cmsg_type = SCM_RIGHTS;
		rights->cmsg_len = CMSG_LEN(sizeof(memfd));
		memcpy(CMSG_DATA(rights), &memfd, sizeof(memfd));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	return sendmsg(connection, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static struct protocol_memory *offer(struct rendezvous *rendezvous, struct protocol_hello *hello)
{
	const int connection = connect_to(rendezvous->slot, &rendezvous->recorder);
	struct protocol_memory *memory = NULL;
	int memfd;

	if (connection < 0)
		return NULL;
	memfd = create_memory(&memory);
	if (send_hello(connection, hello, memfd) && memory) {
		munmap(memory, sizeof(*memory));
		memory = NULL;
	}
	if (memfd >= 0)
		close(memfd);
	close(connection);
	return memory;
}

struct protocol_memory *rendezvous_join(struct rendezvous *rendezvous)
{
	struct protocol_hello hello = { .version = PROTOCOL_VERSION };

	return read_variable(rendezvous, hello.token) ? NULL : offer(rendezvous, &hello);
}

bool rendezvous_is_dormant(void)
{
	const char *const value = secure_getenv(PROTOCOL_VARIABLE);

	return value && strcmp(value, PROTOCOL_DORMANT) == 0;
}

/* Returns the welcome, or 0 if the recorder refuses or stays silent. */
static uint32_t await_welcome(struct protocol_memory *memory)
{
	const uint64_t deadline = process_now() + ANSWER_PATIENCE_NS;

	while (!atomic_load(&memory->welcome) && !atomic_load(&memory->orders) &&
	       process_now() < deadline)
		process_wait(&memory->orders, 0, ANSWER_POLL_NS);
	return atomic_load(&memory->welcome);
}

struct protocol_memory *rendezvous_search(struct rendezvous *rendezvous)
{
	for (rendezvous->slot = 0; rendezvous->slot < PROTOCOL_OPEN_SLOTS; rendezvous->slot++) {
		struct protocol_hello hello = { .version = PROTOCOL_VERSION };
		struct protocol_memory *const memory = offer(rendezvous, &hello);
		const uint32_t welcome = memory ? await_welcome(memory) : 0;

		if (welcome) {
			rendezvous->options = welcome & ~PROTOCOL_WELCOME;
			return memory;
		}
		if (memory)
			munmap(memory, sizeof(*memory));
	}
	return NULL;
}

bool rendezvous_recorder_exists(const struct rendezvous *rendezvous)
{
	pid_t listener = 0;
	const int connection = connect_to(rendezvous->slot, &listener);

	if (connection < 0)
		return connection != -ECONNREFUSED;
	close(connection);
	return listener == rendezvous->recorder;
}
