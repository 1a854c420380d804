/* A database in a file that is open already, and need not have a name. */
#ifndef CORRELATE_SQLITE_DESCRIPTOR_H
#define CORRELATE_SQLITE_DESCRIPTOR_H

#include <sqlite3.h>
#include <stdbool.h>

/*
 * The database has no locks and can have no journal on disk, and nothing syncs it. `fd` stays the
 * caller's, and must outlive it. Returns 0 or a negative errno.
 */
int sqlite_descriptor_open(int fd, sqlite3 **db);

/*
 * The same on a new file in SQLite's temporary directory, which goes with the connection. Unlike
 * the database that SQLite names "", it is all in its file after each commit.
 */
int sqlite_descriptor_open_temporary(sqlite3 **db);

/* Whether a write to the descriptor has failed. Any other of the connection's is to a temporary
 * file. */
bool sqlite_descriptor_failed_to_write(sqlite3 *db);

#endif
