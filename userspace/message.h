/*
 * What gtrace says to the user: one line on stderr, after "gtrace: ". An error gives the cause and
 * then, after a semicolon, the remedy. Arguments may hold any bytes: they are shown as text.
 */
#ifndef USERSPACE_MESSAGE_H
#define USERSPACE_MESSAGE_H

__attribute__((format(printf, 1, 2))) void message_error(const char *format, ...);
__attribute__((format(printf, 1, 2))) void message_warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) void message_info(const char *format, ...);

/*
 * From now on a message that stderr has no room for is dropped after a second. For the recorder,
 * which shares stderr with the job and has rings to drain.
 */
void message_stop_waiting_for_reader(void);

#endif
