#include "userspace/record/sudo_link.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "injection/protocol.h"
#include "userspace/record/gpu_environment.h"

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC)
/* Where an abstract name begins, after its NUL. */
#define NAME_OFFSET (offsetof(struct sockaddr_un, sun_path) + 1)

/* Nothing else of the caller's environment reaches root, whose libraries much of it would steer. */
static const char *const shared_variables[] = {
	GPU_CUDA_VARIABLE, GPU_NVTX_VARIABLE, PROTOCOL_VARIABLE,
	"GTRACE_TIMEOUT",  "TMPDIR",          "SQLITE_TMPDIR",
};

static int close_with_errno(int fd)
{
	const int error = -errno;

	if (fd >= 0)
		(void)close(fd);
	return error;
}

int sudo_link_listen(char name[SUDO_LINK_NAME_SIZE])
{
	/* Given only the family, the kernel picks a free abstract name, so no file is involved. */
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(address);
	const int fd = socket(AF_UNIX, SOCKET_TYPE | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address.sun_family)) ||
	    listen(fd, SOMAXCONN) || getsockname(fd, (struct sockaddr *)&address, &size))
		return close_with_errno(fd);
	(void)snprintf(name, SUDO_LINK_NAME_SIZE, "%.*s", (int)(size - NAME_OFFSET),
		       address.sun_path + 1);
	return fd;
}

static bool has_peer(int fd, uid_t user, pid_t *pid)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return false;
	*pid = peer.pid;
	return peer.uid == user;
}

int sudo_link_accept(int listener, pid_t *recorder)
{
	for (int tries = 0; tries <= SOMAXCONN; tries++) {
		const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0)
			return -errno;
		if (has_peer(fd, 0, recorder))
			return fd;
		(void)close(fd);
	}
	return -EAGAIN;
}

int sudo_link_connect(const char *name, uid_t front_user)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const size_t length = strnlen(name, SUDO_LINK_NAME_SIZE);
	const int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	pid_t front;

	memcpy(address.sun_path + 1, name, length);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, (socklen_t)(NAME_OFFSET + length)))
		return close_with_errno(fd);
	if (has_peer(fd, front_user, &front))
		return fd;
	(void)close(fd);
	return -EACCES;
}

static int send_message(int link, struct sudo_message *message)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct iovec data = { message, sizeof(*message) };
	struct msghdr packet = { .msg_iov = &data, .msg_iovlen = 1 };

	if (message->fd >= 0) {
		struct cmsghdr *const rights = (struct cmsghdr *)control;

		*rights = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(rights), &message->fd, sizeof(int));
		packet.msg_control = control;
		packet.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(link, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int sudo_link_send_text(int link, enum sudo_word word, int value, const char *text)
{
	struct sudo_message message = { word, value, .fd = -1 };

	if (snprintf(message.text, sizeof(message.text), "%s", text) >= (int)sizeof(message.text))
		return -ENAMETOOLONG;
	return send_message(link, &message);
}

int sudo_link_send(int link, enum sudo_word word, int value)
{
	return sudo_link_send_text(link, word, value, "");
}

int sudo_link_send_descriptor(int link, enum sudo_descriptor role, int fd)
{
	return send_message(link, &(struct sudo_message){ SUDO_DESCRIPTOR, (int)role, .fd = fd });
}

int sudo_link_send_variables(int link)
{
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(shared_variables); i++) {
		const char *const value = getenv(shared_variables[i]);

		if (value)
			error = sudo_link_send_text(link, SUDO_VARIABLE, (int)i, value);
	}
	return error;
}

static int receive_one(int link, bool waits, struct sudo_message *message)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec data = { message, sizeof(*message) };
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = CMSG_LEN(sizeof(int)) };
	const ssize_t size = TEMP_FAILURE_RETRY(
		recvmsg(link, &packet, MSG_CMSG_CLOEXEC | (waits ? 0 : MSG_DONTWAIT)));

	if (size <= 0)
		return size == 0 || errno == ECONNRESET ? -EPIPE : -errno;

	const struct cmsghdr *const rights = CMSG_FIRSTHDR(&packet);

	message->fd = -1;
	if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&message->fd, CMSG_DATA(rights), sizeof(int));
	message->text[sizeof(message->text) - 1] = '\0';
	return size == sizeof(*message) ? 0 : -EPROTO;
}

int sudo_link_receive(int link, bool waits, struct sudo_message *message)
{
	for (;;) {
		const int error = receive_one(link, waits, message);

		if (error || message->word != SUDO_VARIABLE)
			return error;
		if ((size_t)message->value >= ARRAY_SIZE(shared_variables))
			return -EPROTO;
		if (setenv(shared_variables[message->value], message->text, 1))
			return -errno;
	}
}
