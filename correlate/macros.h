#ifndef CORRELATE_MACROS_H
#define CORRELATE_MACROS_H

#include <sys/param.h> /* MIN and MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define QUOTE(text)    #text
#define AS_TEXT(macro) QUOTE(macro)

#endif
