/* NCCL's kernels spin until every rank has come, so their time is largely waiting. */
#ifndef CORRELATE_NCCL_H
#define CORRELATE_NCCL_H

/* why_gather.sql has the same test. */
#define SQL_IS_NCCL(name) " (" name " GLOB 'nccl*' OR " name " GLOB 'void nccl*') "

#endif
