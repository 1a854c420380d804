/* A stream that compresses into another. */
#ifndef USERSPACE_EXPORT_GZIP_STREAM_H
#define USERSPACE_EXPORT_GZIP_STREAM_H

#include <stdio.h>

/*
 * fclose() completes the gzip data and leaves `sink` open. A write that fails is an error of both
 * streams. NULL if memory ran out.
 */
FILE *gzip_stream_open(FILE *sink);

#endif
