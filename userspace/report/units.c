#include "userspace/report/units.h"

#include <inttypes.h>
#include <math.h>
#include <sqlite3.h>
#include <stdio.h>

#include "correlate/macros.h"

#define NS_PER_SECOND 1000000000

static struct figure in_thousands(double value, const char *const *units, size_t unit_count)
{
	struct figure figure = { "0" };
	size_t unit = 0;

	if (value == 0)
		return figure;
	/* The limits are where rounding would add a digit. */
	for (; fabs(value) >= 999.5 && unit < unit_count - 1; unit++)
		value /= 1000;

	const int decimals = unit == 0 ? 0 : (fabs(value) < 99.95) + (fabs(value) < 9.995);

	(void)snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, value, units[unit]);
	return figure;
}

struct figure units_duration(double ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };

	return in_thousands(ns, units, ARRAY_SIZE(units));
}

struct figure units_bytes(double bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };

	return in_thousands(bytes, units, ARRAY_SIZE(units));
}

struct figure units_count(int64_t count)
{
	struct figure figure;

	/* Unlike printf()'s, this separator does not depend on the locale. */
	sqlite3_snprintf(sizeof(figure.text), figure.text, "%,lld", (long long)count);
	return figure;
}

struct figure units_instant(int64_t ns)
{
	const uint64_t magnitude = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
	struct figure figure;

	(void)snprintf(figure.text, sizeof(figure.text), "%s%" PRIu64 ".%09" PRIu64,
		       ns < 0 ? "-" : "", magnitude / NS_PER_SECOND, magnitude % NS_PER_SECOND);
	return figure;
}
