#include "userspace/record/file_names.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "correlate/macros.h"

/* Every name below fits, so the lengths that snprintf() returns are of no interest. */

void file_name_of_path(const struct reversed_path *path, char name[FILE_NAME_SIZE])
{
	const char *end = path->names + MIN(path->size, PATH_SIZE);
	char *out = stpcpy(name, path->complete ? "" : "...");

	while (end > path->names) {
		const char *const before =
			memrchr(path->names, '\0', (size_t)(end - 1 - path->names));
		const char *const start = before ? before + 1 : path->names;

		*out++ = '/';
		out = mempcpy(out, start, (size_t)(end - 1 - start));
		end = start;
	}
	if (out == name)
		*out++ = '/';
	*out = '\0';
}

static void name_inet_socket(const struct socket_peer *peer, char name[FILE_NAME_SIZE])
{
	const char *const protocol = peer->type == SOCK_STREAM  ? "tcp"
				     : peer->type == SOCK_DGRAM ? "udp"
								: "ip";
	struct in6_addr address = { 0 };
	char text[INET6_ADDRSTRLEN];

	memcpy(&address, peer->address, MIN(peer->address_size, sizeof(address)));

	const bool mapped = peer->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
	const bool is_v6 = peer->family == AF_INET6 && !mapped;

	if (!peer->port || !inet_ntop(is_v6 ? AF_INET6 : AF_INET,
				      &address.s6_addr32[mapped ? 3 : 0], text, sizeof(text)))
		(void)snprintf(name, FILE_NAME_SIZE, "%s:*:%u", protocol, peer->own_port);
	else
		(void)snprintf(name, FILE_NAME_SIZE, is_v6 ? "%s:[%s]:%u" : "%s:%s:%u", protocol,
			       text, ntohs(peer->port));
}

static void name_socket(const struct file_event *event, char name[FILE_NAME_SIZE])
{
	const struct socket_peer *const peer = &event->peer;
	const char *const path =
		(const char *)peer->address + offsetof(struct sockaddr_un, sun_path);
	const int length = (int)peer->address_size - (int)offsetof(struct sockaddr_un, sun_path);

	if (peer->family == AF_INET || peer->family == AF_INET6)
		name_inet_socket(peer, name);
	else if (peer->family != AF_UNIX || length <= 0)
		(void)snprintf(name, FILE_NAME_SIZE, "%s:[%llu]",
			       peer->family == AF_UNIX      ? "unix"
			       : peer->family == AF_NETLINK ? "netlink"
							    : "socket",
			       event->inode);
	else if (path[0])
		(void)snprintf(name, FILE_NAME_SIZE, "unix:%.*s", length, path);
	else
		(void)snprintf(name, FILE_NAME_SIZE, "unix:@%.*s", length - 1, path + 1);
}

void file_name_of_event(const struct file_event *event, char name[FILE_NAME_SIZE])
{
	if (event->filesystem == SOCKFS_MAGIC)
		name_socket(event, name);
	else if (event->filesystem == PIPEFS_MAGIC)
		(void)snprintf(name, FILE_NAME_SIZE, "pipe:[%llu]", event->inode);
	else if (event->filesystem == ANON_INODE_FS_MAGIC)
		(void)snprintf(name, FILE_NAME_SIZE, "anon_inode:%.*s", (int)event->path.size,
			       event->path.names);
	else
		file_name_of_path(&event->path, name);
}
