/* Shorter names for demangled C++ functions. Text that is not such a name is left whole. */
#ifndef USERSPACE_REPORT_SIGNATURE_H
#define USERSPACE_REPORT_SIGNATURE_H

#include <stddef.h>

/* Finds the "fill" in "void ops::fill<ops::Zero>(float*)". */
const char *signature_base(const char *signature, size_t *length);

/* Leaves "load" of "load (data.py:12)", in place. */
void signature_drop_source(char *signature);

/* Leaves "ops::fill<ops::Zero>" of it, in place. */
void signature_drop_types(char *signature);

/* Then leaves "fill<Zero>". */
void signature_drop_scopes(char *signature);

/* Then keeps the words that tell: of "map<4, Add<float>, Array<Add<int> > >", "map<Add,Array>". */
void signature_drop_plain_arguments(char *signature);

#endif
