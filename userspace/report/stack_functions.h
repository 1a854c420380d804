/*
 * SQL functions on stacks, as callstacks.h shows them. A `place` is the id of a struct place, and
 * `facets` are those of report.h, or -1 for all.
 *
 *   stack_symbol(stack_id), stack_caller(stack_id, function), stack_site(stack_id, function)
 *                                          a depth; see callstacks.h
 *   stack_place(stack_id, depth, facets)   that frame, with only the parts that `facets` group by;
 *                                          a NULL depth is stack_symbol()'s, found faster
 *   stack_places(stack_id, facets)         all frames so, each once: JSON, {"place": depth, ..}
 *   stack_python(stack_id)                 a place; see callstack_python()
 *   stack_has(stack_id, function)          whether it has a frame of that name
 *   wait_kind(function, stack_id)          see wait_kind.h
 *   place_name(place), place_module(place), place_file(place), place_line(place)
 *   file_name(path)                        what follows the last slash
 */
#ifndef USERSPACE_REPORT_STACK_FUNCTIONS_H
#define USERSPACE_REPORT_STACK_FUNCTIONS_H

#include "correlate/callstacks.h"

/* Borrows `callstacks`. Returns an SQLite result code. */
int stack_functions_register(sqlite3 *db, struct callstacks *callstacks);

#endif
