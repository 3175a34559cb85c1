// The events that a transcript mentions in passing: `{text, tone?, detail?}`.

const NEXT = { retry: "Trying again", compact: "Compacting", fallback: "Trying the next model" };

export function remarkFor(type, data) {
  switch (type) {
    case "model.failed":
      return NEXT[data.next] && { tone: "warn", text: `${NEXT[data.next]} · ${data.message}` };
    case "model.reported": {
      const { kind, text } = data.activity;
      return ["refusal", "rate_limit", "notice"].includes(kind) && text && { tone: "warn", text };
    }
    case "turn.warned":
      return { tone: "warn", text: data.text };
    case "compaction.failed":
      return { tone: "warn", text: `Compaction failed: ${data.message}` };
    case "history.compacted":
      return { text: "Earlier messages were summarised", detail: data.summary };
    case "history.cleared":
      return { text: "The history was replaced" };
    case "answer.refused":
      return { tone: "warn", text: `Sent back to work by ${data.source}`, detail: data.feedback };
    case "notice.posted":
      return { text: `News from ${data.source}`, detail: data.text };
    case "child.reported":
      return { text: "A subagent reported", detail: data.text };
    case "mode.changed":
      return { text: `${data.by} set the mode to ${data.mode}` };
    case "turn.suspended":
      return { text: "Suspended, since the daemon stopped" };
    case "hook.ran": {
      const { exit_code, problem, output } = data.report;
      const text = `The hook ${data.name} ${problem ?? `exited with ${exit_code}`}`;
      return exit_code !== 0 && { tone: "warn", text, detail: output };
    }
  }
}
