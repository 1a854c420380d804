/* Numbers for people to read. The text lives as long as the struct that is returned. */
#ifndef USERSPACE_REPORT_UNITS_H
#define USERSPACE_REPORT_UNITS_H

#include <stdint.h>

struct figure {
	char text[32];
};

/* Three significant digits: "950 ns", "1.50 us", "12.3 ms", "3600 s", or "0". */
struct figure units_duration(double ns);

/* Powers of 1000: "512 B", "4.10 kB", "1.05 MB", or "0". */
struct figure units_bytes(double bytes);

/* "1,234,567" */
struct figure units_count(int64_t count);

/* Seconds, with every digit: "1.000250000" */
struct figure units_instant(int64_t ns);

#endif
