/* Names the Python frames that the BPF programs walked, and labels threads by them. */
#ifndef USERSPACE_RECORD_PYTHON_FRAMES_H
#define USERSPACE_RECORD_PYTHON_FRAMES_H

#include <stddef.h>

#include "bpf/events.h"
#include "userspace/stacks/frame.h"

/* The most that python_frames_add() adds: the collector's, those walked, and a truncation. */
#define PYTHON_FRAMES_ROOM (1 + PYTHON_FRAMES + 1)

struct python_frames;

/* `seen_fd` is the `seen` map. Labels and diagnostics go to `sink`. NULL if memory ran out. */
struct python_frames *python_frames_new(int seen_fd, const struct record_sink *sink);
void python_frames_free(struct python_frames *python);

void python_frames_take_code(struct python_frames *python, const struct python_code_notice *notice);

/*
 * Inserts the stack's frames among a thread's `*count` others. Their strings last until the next
 * code notice. Returns 0, or the sink's error.
 */
int python_frames_add(struct python_frames *python, uint64_t thread,
		      const struct python_stack *stack, struct frame *frames, size_t *count);

/* Reports the frames that were left without a name since the last call. */
int python_frames_report(struct python_frames *python);

#endif
