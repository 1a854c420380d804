// What was recorded, and what was missed.

/** @param {Trace} trace */
function describeScope({meta}) {
  const command = meta.get("command");
  switch (meta.get("scope")) {
    case "all":
      return command ? `The whole system during ${command}` : "The whole system";
    case "cgroup":
      return `The cgroup ${meta.get("cgroup")}`;
    case "pids":
      return "Running processes";
    default:
      return String(command ?? "A job");
  }
}

/** @param {Trace} trace */
function describeRecording({meta, data, events, hosts, from, to}) {
  const start = new Date(Number(meta.get("start_wall_ns") || NaN) / 1e6);
  const cpus = Number(meta.get("cpus"));
  return [
    formatDuration(Number(meta.get("duration_ns"))),
    formatCounted(data.processes.filter(each => each.traced).length, "process", "processes"),
    formatCounted(data.threads.filter(each => each.traced).length, "thread"),
    cpus && formatCounted(cpus, "CPU"),
    data.gpus.length && formatCounted(data.gpus.length, "GPU"),
    hosts.size > 1 ? formatCounted(hosts.size, "host") : meta.get("host"),
    start.getTime() && `${start.toISOString().slice(0, 16).replace("T", " ")} UTC`,
    meta.get("source") && `imported from ${meta.get("source")}`,
    meta.get("complete") === 0 && "cut short, or still recording",
    (data.from_ns ?? data.to_ns) !== null && `only ${formatWindow(from, to)}`,
    !data.all_threads && "only some threads",
    events.total > events.length && "short events merged",
  ].filter(Boolean);
}

/** @param {Trace} trace */
function showHeading(trace) {
  const {warnings, notes, version} = trace.data;
  const title = printable(describeScope(trace));
  document.title = `${title} - gtrace`;
  fill(byId("title"), title).title = title;
  fill(byId("facts"), describeRecording(trace).join(" \u00b7 "));
  for (const line of warnings.split("\n").filter(Boolean)) {
    const severity = line.slice(0, line.indexOf(":"));
    byId("warnings")
        .append(make(
            `p.card.${severity.toLowerCase()}`, make("b", severity), line.slice(severity.length)));
  }
  fill(
      byId("notes"), ...notes.map(({text}) => make("p", `Note: ${text}`)),
      make("p", `Made by gtrace ${version}.`));
}
