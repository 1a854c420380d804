/* What identifies gtrace's files. A reader refuses a version above its own. */
#ifndef CORRELATE_FORMAT_H
#define CORRELATE_FORMAT_H

#define TIMELINE_APPLICATION_ID 0x67747263 /* "gtrc" */
#define TIMELINE_VERSION        1

#define SPOOL_SUFFIX      ".spool"
#define SPOOL_HEADER_SIZE 20
#define SPOOL_VERSION     1

#endif
