/*
 * SQL functions on names:
 *
 *   intern(text), interned(id)   A small number for a name, and back. Grouping sorts every event,
 *                                and a kernel's name can run to kilobytes.
 *   base_name(signature)         See signature_base().
 *   errno_name(number)           "ENOENT", or NULL for a number that has no name.
 */
#ifndef USERSPACE_REPORT_NAMES_H
#define USERSPACE_REPORT_NAMES_H

#include <sqlite3.h>

/* Returns an SQLite result code. The names are freed with the connection. */
int names_register(sqlite3 *db);

#endif
