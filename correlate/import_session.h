/* From the views of import_views.sql to a whole recording, with what its source lacks. */
#ifndef CORRELATE_IMPORT_SESSION_H
#define CORRELATE_IMPORT_SESSION_H

#include "correlate/import_context.h"

void import_session_send(struct import *import);

#endif
