/* The tables of an Nsight Systems SQLite export, as queries of a trace. */
#ifndef USERSPACE_EXPORT_NSYS_TABLES_H
#define USERSPACE_EXPORT_NSYS_TABLES_H

struct nsys_table {
	const char *name;
	const char *sql; /* for a reader; its columns' names are the table's */
	const char *key; /* the primary key's columns, or NULL */
};

/* Statements to run first. Ends with NULL. */
extern const char *const nsys_setup[];

/* To be written in this order. Ends with a NULL name. */
extern const struct nsys_table nsys_tables[];

#endif
