/* The verbs. Each takes its own name as argv[0] and returns the exit status. */
#ifndef USERSPACE_COMMANDS_COMMANDS_H
#define USERSPACE_COMMANDS_COMMANDS_H

#define GTRACE_VERSION     "0.1.0"
#define DEFAULT_TRACE      "gtrace.sqlite"
#define DEFAULT_RANK_TRACE "gtrace.%h.%r.sqlite"

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2

int command_record(int argc, char **argv);
int command_report(int argc, char **argv);
int command_why(int argc, char **argv);
int command_view(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_script(int argc, char **argv);
int command_export(int argc, char **argv);
int command_import(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_env(int argc, char **argv);

#endif
