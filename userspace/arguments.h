/* Parsing command lines. On bad input each function prints one line and returns -EINVAL. */
#ifndef USERSPACE_ARGUMENTS_H
#define USERSPACE_ARGUMENTS_H

#include <getopt.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * getopt_long() with gtrace's messages: returns the option, -1 at the end, or '?' once it has
 * complained. `letters` starts with ":" or "+:", and argv[0] is the verb.
 */
int arguments_next(int argc, char **argv, const char *letters, const struct option *options);

/* "250ms", "1.5s". A bare number is in units of `bare_ns`; if that is 0, only "0" may be bare. */
int arguments_duration(const char *flag, const char *text, uint64_t bare_ns, uint64_t *ns);

/* "4096", "512K", "64M", "1G". */
int arguments_size(const char *flag, const char *text, uint64_t *bytes);

/* A number from 1 to `most`. */
int arguments_count(const char *flag, const char *text, unsigned int most, unsigned int *count);

enum table_format {
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_JSON,
};

/* The --format of the verbs that print tables. */
int arguments_format(const char *text, enum table_format *format);

/* "12,34". Appends to an array that the caller frees. */
int arguments_pids(const char *flag, const char *text, pid_t **pids, size_t *count);

#endif
