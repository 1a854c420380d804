/*
 * The connection between the two halves of `record --sudo`: the front, which is the process that
 * the user started and the job's parent, and the recorder, which is root.
 *
 *   front                                    recorder
 *   VARIABLE.., DESCRIPTOR.., OUTPUT   -->
 *                                      <--   VARIABLE.., FORK       if there is a command
 *   FORKED (pid)                       -->
 *                                      <--   RELEASE (1, or 0 to give up)
 *   STARTED                            -->                          if it did
 *   ENDED (status)                     -->                          in place of any, or later
 *
 * The functions return 0 or a negative errno, which is -EPIPE once the other half has gone.
 */
#ifndef USERSPACE_RECORD_SUDO_LINK_H
#define USERSPACE_RECORD_SUDO_LINK_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#define SUDO_LINK_NAME_SIZE 16

enum sudo_word {
	SUDO_VARIABLE,   /* the value is a row of the shared variables */
	SUDO_DESCRIPTOR, /* the value is an enum sudo_descriptor */
	SUDO_OUTPUT,
	SUDO_FORK,
	SUDO_FORKED,
	SUDO_RELEASE,
	SUDO_STARTED,
	SUDO_ENDED,
};

enum sudo_descriptor {
	SUDO_STDERR,
	SUDO_DIRECTORY,
	SUDO_LIFELINE, /* a pipe that closes when the front dies */
};

struct sudo_message {
	enum sudo_word word;
	int value;
	int fd; /* the receiver's to close; -1 for none */
	char text[PATH_MAX];
};

/* These three return a descriptor. Accepting does not wait, and takes only root's connection. */
int sudo_link_listen(char name[SUDO_LINK_NAME_SIZE]);
int sudo_link_accept(int listener, pid_t *recorder);
int sudo_link_connect(const char *name, uid_t front_user);

int sudo_link_send(int link, enum sudo_word word, int value);
int sudo_link_send_text(int link, enum sudo_word word, int value, const char *text);
int sudo_link_send_descriptor(int link, enum sudo_descriptor role, int fd);

/* Sends those of the few variables that both halves need which are set. */
int sudo_link_send_variables(int link);

/* Sets any variables that come first. Unless it `waits`, no message yet is -EAGAIN. */
int sudo_link_receive(int link, bool waits, struct sudo_message *message);

#endif
