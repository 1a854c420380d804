#include "userspace/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/message.h"

/* Leaves room to add a timestamp without overflow. */
#define QUANTITY_MAX 4e18

struct unit {
	const char *name;
	double factor;
};

static const struct unit time_units[] = {
	{ "ns", 1 },   { "us", 1e3 },   { "ms", 1e6 },   { "s", 1e9 },
	{ "m", 6e10 }, { "min", 6e10 }, { "h", 3.6e12 }, { NULL, 0 },
};

static const struct unit size_units[] = {
	{ "K", 1 << 10 }, { "k", 1 << 10 }, { "M", 1 << 20 }, { "G", 1 << 30 }, { NULL, 0 },
};

int arguments_next(int argc, char **argv, const char *letters, const struct option *options)
{
	opterr = 0;

	const int first = optind;
	const int option = getopt_long(argc, argv, letters, options, NULL);

	if (option != ':' && option != '?')
		return option;

	/* Inside a cluster such as -xa, optind has not moved on yet. */
	const bool is_long = optind > first && strncmp(argv[optind - 1], "--", 2) == 0;
	const char letter[] = { '-', (char)optopt, '\0' };
	const char *flag = is_long ? argv[optind - 1] : letter;

	if (option == ':')
		message_error("%s needs a value; see 'gtrace %s --help'", flag, argv[0]);
	else if (is_long && optopt)
		message_error("%.*s takes no value; see 'gtrace %s --help'",
			      (int)strcspn(flag, "="), flag, argv[0]);
	else
		message_error("unknown flag %s; see 'gtrace %s --help'", flag, argv[0]);
	return '?';
}

static bool parse_quantity(const char *text, const struct unit *units, double bare, uint64_t *value)
{
	/* strtod() alone would also take signs, hexadecimal and "inf". */
	const char *const suffix = text + strspn(text, "0123456789.");
	char *end;
	const double number = strtod(text, &end);
	double factor = *suffix ? 0 : bare;

	if (end == text || end != suffix)
		return false;
	for (const struct unit *unit = units; unit->name; unit++) {
		if (strcmp(suffix, unit->name) == 0)
			factor = unit->factor;
	}
	if ((factor == 0 && (*suffix || number != 0)) || number * factor > QUANTITY_MAX)
		return false;
	*value = (uint64_t)(number * factor + 0.5);
	return true;
}

int arguments_duration(const char *flag, const char *text, uint64_t bare_ns, uint64_t *ns)
{
	if (parse_quantity(text, time_units, (double)bare_ns, ns))
		return 0;
	message_error("%s: '%s' is not a duration; give a number and a unit, as in 250ms or 2s",
		      flag, text);
	return -EINVAL;
}

int arguments_count(const char *flag, const char *text, unsigned int most, unsigned int *count)
{
	char *end;
	const unsigned long number = strtoul(text, &end, 10);

	if (end == text || *end || number < 1 || number > most) {
		message_error("%s: '%s' is not a count; give a number from 1 to %u", flag, text,
			      most);
		return -EINVAL;
	}
	*count = (unsigned int)number;
	return 0;
}

int arguments_size(const char *flag, const char *text, uint64_t *bytes)
{
	if (parse_quantity(text, size_units, 1, bytes))
		return 0;
	message_error("%s: '%s' is not a size; give bytes, or a number with K, M or G", flag, text);
	return -EINVAL;
}

int arguments_format(const char *text, enum table_format *format)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text",
		[FORMAT_CSV] = "csv",
		[FORMAT_JSON] = "json",
	};

	for (*format = FORMAT_TEXT; *format <= FORMAT_JSON; ++*format) {
		if (strcmp(text, names[*format]) == 0)
			return 0;
	}
	message_error("--format: unknown format '%s'; use text, csv or json", text);
	return -EINVAL;
}

int arguments_pids(const char *flag, const char *text, pid_t **pids, size_t *count)
{
	for (const char *next = text;;) {
		char *end;
		const long pid = strtol(next, &end, 10);

		if (!isdigit((unsigned char)*next) || pid < 1 || pid > INT_MAX ||
		    (*end && *end != ',')) {
			message_error("%s: '%s' is not a list of ids; give numbers, as in 12,34",
				      flag, text);
			return -EINVAL;
		}

		pid_t *const grown = reallocarray(*pids, *count + 1, sizeof(**pids));

		if (!grown) {
			message_error("out of memory");
			return -ENOMEM;
		}
		grown[(*count)++] = (pid_t)pid;
		*pids = grown;
		if (!*end)
			return 0;
		next = end + 1;
	}
}
