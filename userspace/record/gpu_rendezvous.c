#include "userspace/record/gpu_rendezvous.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "userspace/record/gpu_memory.h"

#define MAX_CALLERS      64
#define ACCEPTS_PER_POLL 128

/* A connection whose hello has yet to come. */
struct caller {
	int fd;
	struct ucred peer;
};

struct gpu_rendezvous {
	int listener;
	unsigned int slot;
	char token[PROTOCOL_TOKEN_LENGTH];
	struct gpu_admission admission;
	bool queue_empty;
	size_t caller_count;
	struct caller callers[MAX_CALLERS]; /* oldest first */
};

static int draw_token(char token[PROTOCOL_TOKEN_LENGTH])
{
	unsigned char bytes[PROTOCOL_TOKEN_LENGTH];

	/* A request this small is never cut short. */
	if (getrandom(bytes, sizeof(bytes), 0) < 0)
		return -errno;
	for (size_t i = 0; i < sizeof(bytes); i++)
		token[i] = "0123456789abcdef"[bytes[i] % 16];
	return 0;
}

static int listen_on_free_slot(struct gpu_rendezvous *rendezvous)
{
	const bool is_open = rendezvous->admission.wakes;
	const unsigned int limit = is_open ? PROTOCOL_OPEN_SLOTS : PROTOCOL_SLOTS;

	rendezvous->slot = is_open ? 0 : PROTOCOL_OPEN_SLOTS;
	rendezvous->listener = socket(AF_UNIX, PROTOCOL_SOCKET_TYPE, 0);
	if (rendezvous->listener < 0)
		return -errno;
	for (; rendezvous->slot < limit; rendezvous->slot++) {
		struct sockaddr_un address;
		const socklen_t size = protocol_address(rendezvous->slot, &address);

		if (bind(rendezvous->listener, (const struct sockaddr *)&address, size) == 0)
			return listen(rendezvous->listener, SOMAXCONN) ? -errno : 0;
		if (errno != EADDRINUSE)
			return -errno;
	}
	return -EADDRINUSE;
}

int gpu_rendezvous_open(const struct gpu_admission *admission, struct gpu_rendezvous **opened)
{
	struct gpu_rendezvous *const rendezvous = calloc(1, sizeof(*rendezvous));
	int err;

	if (!rendezvous)
		return -ENOMEM;
	rendezvous->admission = *admission;
	err = listen_on_free_slot(rendezvous);
	if (!err)
		err = draw_token(rendezvous->token);
	if (err) {
		gpu_rendezvous_close(rendezvous);
		return err;
	}
	*opened = rendezvous;
	return 0;
}

int gpu_rendezvous_export(const struct gpu_rendezvous *rendezvous)
{
	char value[PROTOCOL_TOKEN_LENGTH + 32];

	if (snprintf(value, sizeof(value), "%u:%u:%.*s", rendezvous->slot,
		     rendezvous->admission.options, PROTOCOL_TOKEN_LENGTH, rendezvous->token) < 0)
		return -errno;
	return setenv(PROTOCOL_VARIABLE, value, 1) ? -errno : 0;
}

int gpu_rendezvous_fd(const struct gpu_rendezvous *rendezvous)
{
	return rendezvous->listener;
}

/* Takes the same time wherever the difference lies. */
static bool is_our_token(const struct gpu_rendezvous *rendezvous, const char *token)
{
	int difference = 0;

	for (size_t i = 0; i < PROTOCOL_TOKEN_LENGTH; i++)
		difference |= token[i] ^ rendezvous->token[i];
	return difference == 0;
}

/* Whatever a short hello or a closed connection leaves out is zero. */
static int receive_hello(const struct caller *caller, struct gpu_arrival *arrival)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec data = { &arrival->hello, sizeof(arrival->hello) };
	/* Without the padding there is room for one descriptor. The kernel closes any others. */
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	const struct cmsghdr *rights;

	*arrival = (struct gpu_arrival){ .pid = caller->peer.pid, .memfd = -EBADF };
	if (recvmsg(caller->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
		return -errno;
	arrival->hello.comm[sizeof(arrival->hello.comm) - 1] = '\0';

	rights = CMSG_FIRSTHDR(&message);
	if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS &&
	    rights->cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&arrival->memfd, CMSG_DATA(rights), sizeof(int));
	else if (message.msg_flags & MSG_CTRUNC)
		arrival->memfd = -EMFILE;
	return 0;
}

static void drop_caller(struct gpu_rendezvous *rendezvous, size_t index)
{
	struct caller *const caller = &rendezvous->callers[index];

	close(caller->fd);
	rendezvous->caller_count--;
	memmove(caller, caller + 1, (rendezvous->caller_count - index) * sizeof(*caller));
}

/* Silent strangers cannot crowd out the job: they are the first to go. */
static void make_room(struct gpu_rendezvous *rendezvous)
{
	size_t index = 0;

	if (rendezvous->caller_count < MAX_CALLERS)
		return;
	while (index < MAX_CALLERS &&
	       rendezvous->callers[index].peer.uid == rendezvous->admission.job_uid)
		index++;
	drop_caller(rendezvous, index % MAX_CALLERS);
}

/* Returns whether there is a new caller. A job under root may change its user. */
static bool accept_caller(struct gpu_rendezvous *rendezvous)
{
	struct caller caller = { .fd = accept4(rendezvous->listener, NULL, NULL, SOCK_CLOEXEC) };
	socklen_t size = sizeof(caller.peer);

	if (caller.fd < 0) {
		rendezvous->queue_empty = errno == EAGAIN;
		return false;
	}
	if (getsockopt(caller.fd, SOL_SOCKET, SO_PEERCRED, &caller.peer, &size) ||
	    (caller.peer.uid != rendezvous->admission.job_uid && geteuid() != 0)) {
		close(caller.fd);
		return false;
	}
	make_room(rendezvous);
	rendezvous->callers[rendezvous->caller_count++] = caller;
	return true;
}

/* The kernel gives a pid of 0 for a process outside the recorder's PID namespace. */
static bool is_wanted(const struct gpu_rendezvous *rendezvous, struct gpu_arrival *arrival)
{
	const struct gpu_admission *const admission = &rendezvous->admission;

	/* A connection that was closed with no hello has no version. */
	arrival->dormant = arrival->hello.version && !arrival->hello.token[0];
	arrival->options = admission->options;
	if (!arrival->dormant)
		return is_our_token(rendezvous, arrival->hello.token);
	return admission->wakes && arrival->pid > 0 &&
	       admission->wakes(admission->context, arrival->pid);
}

/* Returns whether a job has arrived. Unless the caller is still silent, it is dropped. */
static bool hear_caller(struct gpu_rendezvous *rendezvous, size_t index,
			struct gpu_arrival *arrival)
{
	const int err = receive_hello(&rendezvous->callers[index], arrival);

	if (err == -EAGAIN)
		return false;
	drop_caller(rendezvous, index);
	if (!err && is_wanted(rendezvous, arrival))
		return true;
	/* A dormant job that is not traced, or one that outlived this slot's previous recorder. */
	if (arrival->memfd >= 0)
		gpu_memory_refuse(arrival->memfd);
	return false;
}

int gpu_rendezvous_poll(struct gpu_rendezvous *rendezvous,
			int (*admit)(void *context, const struct gpu_arrival *arrival),
			void *context)
{
	struct gpu_arrival arrival;
	int err = 0;

	for (size_t i = rendezvous->caller_count; !err && i > 0; i--)
		if (hear_caller(rendezvous, i - 1, &arrival))
			err = admit(context, &arrival);

	/* A futile accept() makes a whole socket before it finds that out. */
	rendezvous->queue_empty =
		poll(&(struct pollfd){ .fd = rendezvous->listener, .events = POLLIN }, 1, 0) == 0;
	for (int i = 0; !err && !rendezvous->queue_empty && i < ACCEPTS_PER_POLL; i++)
		if (accept_caller(rendezvous) &&
		    hear_caller(rendezvous, rendezvous->caller_count - 1, &arrival))
			err = admit(context, &arrival);
	return err;
}

void gpu_rendezvous_stop_waking(struct gpu_rendezvous *rendezvous)
{
	rendezvous->admission.wakes = NULL;
}

bool gpu_rendezvous_busy(const struct gpu_rendezvous *rendezvous)
{
	return rendezvous->caller_count > 0 || !rendezvous->queue_empty;
}

void gpu_rendezvous_close(struct gpu_rendezvous *rendezvous)
{
	if (!rendezvous)
		return;
	while (rendezvous->caller_count)
		drop_caller(rendezvous, rendezvous->caller_count - 1);
	if (rendezvous->listener >= 0)
		close(rendezvous->listener);
	free(rendezvous);
}
