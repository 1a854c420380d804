/* Findings in words. The texts are the inquiry's. */
#ifndef USERSPACE_WHY_WORDING_H
#define USERSPACE_WHY_WORDING_H

#include "userspace/why/inquiry.h"

/* "loader (4312)" */
const char *wording_thread(struct inquiry *inquiry, int64_t thread);

/* "load (data.py:31)", or NULL if the stack has no such place. */
const char *wording_site(struct inquiry *inquiry, int64_t stack);

/* Who did what. */
const char *wording_detail(struct inquiry *inquiry, const struct culprit *culprit);
const char *wording_advice(struct inquiry *inquiry, const struct culprit *culprit);

const char *wording_note_code(enum note note);
const char *wording_note(struct inquiry *inquiry, enum note note, const struct note_total *total);

/* The chain, with the culprit as its last link. */
struct chain wording_chain(const struct culprit *culprit);

#endif
